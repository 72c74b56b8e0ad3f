#include "transport/stream/results.hpp"

#include "data/scattered.hpp"

#include <farside/detail/direct.hpp>

#include <cstring>

namespace farside::transport {
namespace {

/// In the place of a window.
constexpr std::uint64_t cancelled = 0;

Failure failure_of(wire::Status status, const wire::Refusal& refusal) {
  if (status == wire::Status::no_window) {
    return {ErrorCode::revoked, text("no longer serves the window, which was revoked or freed"),
            static_cast<int>(refusal.offset & INT32_MAX) - 1};
  }
  return {ErrorCode::out_of_range,
          text("refused an access of ", refusal.bytes, " bytes at offset ", refusal.offset,
               ": not all of them lie in memory that it has attached")};
}

} // namespace

void Results::expect(Expected expected) {
  Tracker* const tracker = expected.tracker;
  persist([&] { awaited_.push_back(std::move(expected)); }); // its command is in the batch already
  if (tracker != nullptr) {
    tracker->expect();
  }
}

std::size_t Results::end_words() noexcept {
  const std::size_t words = places_.added() - std::exchange(counted_places_, places_.added());
  if (!awaited_.empty()) { // unless a reply has come for what was never sent
    awaited_.back().words = words;
  }
  return words;
}

bool Results::accept(ByteSpan entries) {
  while (entries.size() >= sizeof(wire::Entry)) {
    const auto entry = detail::load_word<wire::Entry>(entries.data());
    entries = entries.subspan(sizeof entry);
    if (wire::padded(entry.bytes) > entries.size() ||
        !accept_entry(entry, entries.first(entry.bytes))) {
      return false;
    }
    entries = entries.subspan(wire::padded(entry.bytes));
  }
  return entries.empty();
}

bool Results::accept_entry(const wire::Entry& entry, ByteSpan data) {
  using wire::Status;
  const bool refused = entry.status == Status::no_window || entry.status == Status::out_of_range;
  if (entry.status >= Status::malformed || (refused && data.size() != sizeof(wire::Refusal)) ||
      (entry.is_result != 0 ? awaited_.empty() : !refused)) {
    return false;
  }
  std::optional<Failure> failure;
  wire::Refusal refusal{};
  if (refused) [[unlikely]] {
    refusal = detail::load_word<wire::Refusal>(data.data());
    failure = failure_of(entry.status, refusal);
  }

  bool reported = false;
  if (entry.is_result != 0) {
    Expected& expected = awaited_.front();
    if (!(expected.words != 0 ? deliver_words(expected, entry.status, data)
                              : deliver(expected, entry.status, data))) {
      return false;
    }
    if (failure && expected.answer != nullptr) {
      expected.answer->revoker = failure->revoker;
    }
    const bool is_last = expected.words == 0;
    if (!is_last && expected.tracker != nullptr) {
      expected.tracker->expect();
    }
    reported =
        expected.answer != nullptr ||
        (expected.tracker != nullptr && expected.tracker->settle(failure ? &*failure : nullptr));
    if (is_last) {
      awaited_.pop_front();
      ++received_;
    }
    if (awaited_.empty() && counted_places_ == places_.added()) {
      places_.shrink();
    }
  }
  if (failure && !reported) {
    persist([&] { refusals_.try_emplace(refusal.window, *failure); });
  }
  return true;
}

bool Results::deliver(const Expected& expected, wire::Status status, ByteSpan data) {
  if (expected.answer != nullptr) {
    *expected.answer = {status, copy_bytes(data)};
  } else if (status != wire::Status::ok) {
    if (expected.scatter) { // later pieces must still land in their own places
      for (std::size_t left = expected.bytes; left != 0;) {
        left -= expected.scatter->cursor.next(left).bytes();
      }
    }
  } else if (expected.scatter || expected.to != nullptr) {
    if (data.size() != expected.bytes) {
      return false;
    }
    if (expected.scatter) {
      expected.scatter->cursor.unpack(data.data(), expected.scatter->base, data.size());
    } else {
      std::memcpy(expected.to, data.data(), data.size());
    }
  }
  return true;
}

bool Results::deliver_words(Expected& expected, wire::Status status, ByteSpan data) noexcept {
  // An entry has some of the words, or refuses one for its range, or all for their window.
  const bool has_data = status == wire::Status::ok;
  const std::size_t count = has_data                               ? data.size() / expected.bytes
                            : status == wire::Status::out_of_range ? 1
                                                                   : expected.words;
  if (count == 0 || count > expected.words) {
    return false;
  }
  expected.words -= count;
  if (!has_data || expected.window == cancelled) {
    places_.drop(count);
    return true;
  }
  with_usual_size(
      expected.bytes, [&](auto size) __attribute__((always_inline)) {
        places_.take(count, [from = data.data(), size](std::byte* to) mutable {
          std::memcpy(to, from, size);
          from += size;
        });
      });
  return true;
}

void Results::refuse(const wire::Refusal& refusal, Tracker* tracker) {
  const Failure failure = failure_of(wire::Status::out_of_range, refusal);
  if (tracker != nullptr) {
    tracker->expect();
  }
  if (tracker == nullptr || !tracker->settle(&failure)) {
    refusals_.try_emplace(refusal.window, failure);
  }
}

std::optional<Failure> Results::take_refusal(std::uint64_t window) {
  if (refusals_.empty()) [[likely]] {
    return std::nullopt;
  }
  auto found = refusals_.extract(window);
  return found ? std::optional{std::move(found.mapped())} : std::nullopt;
}

void Results::cancel(std::optional<std::uint64_t> window, const Failure& failure) noexcept {
  for (Expected& expected : awaited_) {
    if (!window || expected.window == *window) {
      if (expected.tracker != nullptr) {
        expected.tracker->settle(&failure);
      }
      expected = {.window = cancelled, .bytes = expected.bytes, .words = expected.words};
    }
  }
}

} // namespace farside::transport
