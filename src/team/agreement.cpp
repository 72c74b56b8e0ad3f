#include "team/agreement.hpp"

#include "team/roster.hpp"

#include <new>
#include <tuple>

namespace farside::team {
namespace {

/// A death comes first, since it explains why others could not map or connect.
std::int64_t precedence_of(const Error& error) noexcept {
  return (error.code() != ErrorCode::peer_failed ? most_ranks + 1 : 0) + error.rank() + 1;
}
// A rank that has not failed bids these.
constexpr std::int64_t with_record = std::int64_t{4} * most_ranks;
constexpr std::int64_t without_record = with_record + 1;

bool precedes(const Error& one, const Error& other) noexcept {
  return std::tuple{precedence_of(one), std::string_view{one.what()}} <
         std::tuple{precedence_of(other), std::string_view{other.what()}};
}

/// What a rank has to say: its failure, or else its record.
Bytes say(const std::optional<Error>& failure, ByteSpan record) {
  ByteWriter out;
  out.value(failure.has_value());
  if (failure) {
    out.value(failure->code()).value(failure->rank()).string(failure->what());
  } else {
    out.append(record);
  }
  return out.take();
}

std::optional<Error> failure_in(ByteSpan said) {
  ByteReader in{said};
  if (!in.value<bool>()) {
    return std::nullopt;
  }
  const auto code = in.value<ErrorCode>();
  const int rank = in.value<int>();
  return blame(rank, code, in.string());
}

} // namespace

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

void Agreement::hear(Bytes& said) {
  if (const std::optional<Error> failure = failure_in(said)) {
    if (!failure_ || precedes(*failure, *failure_)) {
      failure_ = failure;
    }
  } else {
    said.erase(said.begin());
  }
}

void Agreement::rethrow() const {
  if (failure_) {
    throw Error{*failure_};
  }
}

std::vector<Bytes> Agreement::exchange(const Allgather& allgather, ByteSpan mine) {
  const Bytes said = say(failure_, mine);
  std::vector<Bytes> records;
  try {
    records = allgather(said);
  } catch (const Error& error) {
    failure_ = error;
  }
  for (Bytes& record : records) {
    hear(record);
  }
  if (failure_) {
    records.clear();
  }
  return records;
}

std::vector<Bytes> Agreement::conclude(const Allgather& allgather, ByteSpan mine) {
  std::vector<Bytes> records = exchange(allgather, mine);
  rethrow();
  return records;
}

Bytes Agreement::conclude(const Auction& auction, ByteSpan mine) {
  const bool is_silent = !failure_ && mine.empty();
  const std::int64_t bid = failure_    ? precedence_of(*failure_)
                           : is_silent ? without_record
                                       : with_record;
  Bytes won = auction(bid, is_silent ? Bytes{} : say(failure_, mine));
  if (!won.empty()) {
    failure_.reset(); // so that all have the winner's words
    hear(won);
  }
  rethrow();
  return won;
}

Bytes Agreement::conclude(const Allreduce& allreduce, ByteSpan mine, const Merge& merge) {
  const auto merge_said = [&merge](ByteSpan one, ByteSpan other) {
    const std::optional<Error> first = failure_in(one);
    const std::optional<Error> second = failure_in(other);
    if (first || second) {
      return copy_bytes(!first || (second && precedes(*second, *first)) ? other : one);
    }
    return say(std::nullopt, merge(one.subspan(1), other.subspan(1)));
  };
  Bytes all = allreduce(say(failure_, mine), std::cref(merge_said));
  hear(all);
  rethrow();
  return all;
}

} // namespace farside::team
