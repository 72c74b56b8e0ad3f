#pragma once

#include "team/collectives/board.hpp"
#include "team/collectives/roll_call.hpp"
#include "team/collectives/schedule.hpp"
#include "team/courier.hpp"

#include <functional>

namespace farside::team {

/// Carries the letters of a subject's collectives, for one thread at a time. Whoever finds that a
/// rank it waits for is lost tells all, and from then on every collective throws `peer_failed`.
class Relay {
public:
  /// Gets the parts of a message in order, each with its offset. They hold whole elements.
  using Take = std::function<void(std::size_t offset, ByteSpan part)>;

  explicit Relay(const Courier& courier, std::optional<Board> board = std::nullopt) noexcept
      : courier_{courier}, board_{board} {}

  [[nodiscard]] const Courier& courier() const noexcept { return courier_; }
  [[nodiscard]] const Roster& roster() const noexcept { return courier_.roster(); }
  [[nodiscard]] std::span<const Hop> schedule();

  /// Each collective starts with this.
  void begin(const char* call);
  void send(int rank, ByteSpan letter) const { courier_.send(rank, Tag::collective, letter); }
  [[nodiscard]] Bytes receive(int rank);
  /// Null if the team has none.
  [[nodiscard]] Board* board() noexcept { return board_ ? &*board_ : nullptr; }
  /// Waits for that rank's letter on the board.
  [[nodiscard]] ByteSpan read(int rank);

  /// Sends `out` while it receives that many bytes, both in parts and with bounded buffers. Either
  /// may be empty.
  template <class Use>
  void exchange(int to, ByteSpan out, int from, std::size_t incoming, const Use& use) {
    exchange_parts(to, out, from, incoming, std::cref(use)); // which allocates nothing
  }
  void exchange(int to, ByteSpan out, int from, std::span<std::byte> in);

  enum class Waiting : std::uint8_t {
    in_call,   ///< in which every other rank has to be too
    for_start, ///< of the other ranks' barriers, after which they may do anything
    by_tests,  ///< for that, which does not count as waiting
  };
  /// One round of a wait for `rank`.
  void idle(transport::Wait& wait, int rank, Waiting how = Waiting::in_call);

private:
  void exchange_parts(int to, ByteSpan out, int from, std::size_t incoming, const Take& take);
  /// As much of `out` as the stream has room for. True if that is anything.
  bool send_some(int to, ByteSpan& out) const;
  [[noreturn]] void fail_for(int lost);

  const Courier& courier_;
  std::optional<Board> board_;
  std::optional<std::vector<Hop>> schedule_;
  const char* call_ = "a collective call";
  std::optional<RollCall> roll_;
};

} // namespace farside::team
