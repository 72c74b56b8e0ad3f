#include "team/agreement.hpp"

#include <new>
#include <tuple>

namespace farside::team {

Error out_of_memory_on(int rank, std::string_view task) noexcept try {
  return blame(rank, ErrorCode::out_of_memory, task, " failed on rank ", rank, ": ",
               out_of_memory_error.what());
} catch (const std::bad_alloc&) {
  return out_of_memory_error;
}

void Agreement::record_current_exception(std::string_view step) noexcept try {
  const auto record = [&](ErrorCode code, const char* cause) {
    failure_ = blame(rank_, code, task_, " failed on rank ", rank_, " (", step, "): ", cause);
  };
  try {
    throw;
  } catch (const Error& error) {
    record(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    record(ErrorCode::out_of_memory, out_of_memory_error.what());
  } catch (const std::exception& error) {
    record(ErrorCode::system, error.what());
  } catch (...) {
    record(ErrorCode::system, "an exception of unknown type");
  }
} catch (const std::bad_alloc&) {
  failure_ = out_of_memory_error;
}

void Agreement::adopt(const Error& failure) {
  // A death comes first, since it explains why others could not map or connect.
  const auto order = [](const Error& error) {
    return std::tuple{error.code() != ErrorCode::peer_failed, error.rank(),
                      std::string_view{error.what()}};
  };
  if (!failure_ || order(failure) < order(*failure_)) {
    failure_ = failure;
  }
}

std::vector<Bytes> Agreement::exchange(const Allgather& allgather, ByteSpan mine) {
  ByteWriter out;
  out.value(failure_.has_value());
  if (failure_) {
    out.value(failure_->code()).value(failure_->rank()).string(failure_->what());
  } else {
    out.bytes(mine);
  }

  std::vector<Bytes> records;
  try {
    records = allgather(out.take());
  } catch (const Error& error) {
    failure_ = error;
  }
  for (Bytes& record : records) {
    ByteReader in{record};
    if (in.value<bool>()) {
      const auto code = in.value<ErrorCode>();
      const int rank = in.value<int>();
      adopt(blame(rank, code, in.string()));
    } else {
      record.erase(record.begin(), record.end() - std::ssize(in.bytes()));
    }
  }
  if (failure_) {
    records.clear();
  }
  return records;
}

std::vector<Bytes> Agreement::conclude(const Allgather& allgather, ByteSpan mine) {
  std::vector<Bytes> records = exchange(allgather, mine);
  if (failure_) {
    throw Error{*failure_};
  }
  return records;
}

} // namespace farside::team
