#pragma once

#include "data/cursor.hpp"
#include "transport/stream/places.hpp"
#include "transport/stream/tracker.hpp"
#include "transport/stream/wire.hpp"

#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <unordered_map>

namespace farside::transport {

/// Where the pieces of a result go when it has a layout. They arrive in order.
struct Scatter {
  Scatter(Layout where, std::byte* around) noexcept
      : layout{std::move(where)}, cursor{&layout, layout.size()}, base{around} {}
  Layout layout;
  Cursor cursor;
  std::byte* base;
};

struct Answer {
  wire::Status status = wire::Status::no_window;
  Bytes text;
  int revoker = no_rank; ///< as a refusal tells it
};

/// What to do with the result of one command. With nowhere to go, it is dropped.
struct Expected {
  std::byte* to = nullptr;
  std::shared_ptr<Scatter> scatter = nullptr;
  Answer* answer = nullptr;
  Tracker* tracker = nullptr;
  std::uint64_t window = 0;
  std::size_t bytes = 0;
  /// For a command of words, each of `bytes`: how many are still to come. Their places say where.
  std::size_t words = 0;
};

/// The results that one stream awaits, in the order of their commands, and the refusals that it
/// has got.
class Results {
public:
  explicit Results(std::pmr::memory_resource& pool) : awaited_{&pool}, places_{pool} {}

  void expect(Expected expected);
  [[nodiscard]] Places& places() noexcept { return places_; }
  /// The places since the last call belong to the last command. Returns how many there are.
  std::size_t end_words() noexcept;
  /// Takes the entries of a reply. False if they are malformed, or say that the batch was.
  bool accept(ByteSpan entries);

  [[nodiscard]] std::uint64_t expected() const noexcept { return received_ + awaited_.size(); }
  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }

  /// Refuses an access outside attached memory as the target would have. `tracker` may be null.
  void refuse(const wire::Refusal& refusal, Tracker* tracker);
  [[nodiscard]] bool has_refusal() const noexcept { return !refusals_.empty(); }
  /// The first refusal of a command on `window` that no request has reported.
  std::optional<Failure> take_refusal(std::uint64_t window);

  /// Fails what `window` awaits, or every window. Its buffers are not touched afterwards.
  void cancel(std::optional<std::uint64_t> window, const Failure& failure) noexcept;
  /// Drops an answer that is still awaited, since its place is about to go.
  void forget(const Answer& answer) noexcept {
    for (Expected& expected : awaited_) {
      expected.answer = expected.answer == &answer ? nullptr : expected.answer;
    }
  }

private:
  bool accept_entry(const wire::Entry& entry, ByteSpan data);
  /// These are false if the data does not fit what was asked.
  static bool deliver(const Expected& expected, wire::Status status, ByteSpan data);
  bool deliver_words(Expected& expected, wire::Status status, ByteSpan data) noexcept;

  std::pmr::deque<Expected> awaited_;
  Places places_;
  std::size_t counted_places_ = 0;
  std::uint64_t received_ = 0;
  std::unordered_map<std::uint64_t, Failure> refusals_;
};

} // namespace farside::transport
