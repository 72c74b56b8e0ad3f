#include "team/agreement.hpp"

#include <new>

namespace farside::sync {

void Agreement::record_current_exception(std::string_view step) noexcept {
  ErrorCode code = ErrorCode::system;
  std::string cause = "an exception of unknown type";
  try {
    throw;
  } catch (const Error& error) {
    code = error.code();
    cause = error.what();
  } catch (const std::bad_alloc&) {
    code = ErrorCode::out_of_memory;
    cause = "the process is out of memory";
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) { // the default cause says it
  }
  failure_ = Error{code, text(task_, " failed on rank ", rank_, " (", step, "): ", cause), rank_};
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
      adopt({code, in.string(), rank});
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

} // namespace farside::sync
