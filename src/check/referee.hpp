#pragma once

#include "check/checker.hpp"
#include "check/history.hpp"
#include "check/reporter.hpp"

#include <list>

namespace farside::check {

/// The clocks that a segment keeps for those that synchronise through it, as bits of a set.
namespace cell {
inline constexpr unsigned exclusive = 1; ///< left by each that gives back its exclusive lock
inline constexpr unsigned shared = 2;
inline constexpr unsigned notices = 4; ///< signals, atomics, posts and completes
// At rank 0, for all segments.
inline constexpr unsigned any_exclusive = 8;
inline constexpr unsigned lock_all = 16;
inline constexpr std::size_t count = 5;
} // namespace cell

/// What an origin brings to a segment's referee.
struct Errand {
  unsigned releases = 0;
  unsigned acquires = 0;
  bool spins = false;
  VectorClock released = {};
  /// If the accesses write: what the segment's owner knows once it has seen that.
  std::optional<VectorClock> arrival = std::nullopt;
  std::vector<VectorClock> clocks = {};
  std::vector<Access> accesses = {};
};

struct Ruling {
  std::uint64_t hunger = 0; ///< the owner's `Checker::hunger`
  VectorClock acquired;
};

/// One rank as a window's target in the checking mode: it hears of every access to its segment, and
/// reports those that conflict. It also carries this rank's errands to the others.
class Referee final : private transport::Recipient, private transport::Resumable {
public:
  /// Before the window is exposed.
  Referee(detail::WindowParts& parts, Checker& checker);
  ~Referee() override;

  /// Within a turn. Nothing if `rank` is lost, or may have ended the window after a loss.
  std::optional<Ruling> ask(int rank, const Errand& errand);
  /// For a window that is about to lose its memory.
  void close() noexcept;

private:
  struct Open {
    Access access;
    Watchpoint watchpoint; ///< on the thread that made the window
    std::uint64_t looks = 0;
  };

  bool receive(std::uint64_t tag, Bytes letter) override;
  bool resume() override;

  Ruling rule(const Errand& errand);
  void hear_open(const Access& access);
  /// The global variables are mapped twice. Empty in a dynamic window.
  [[nodiscard]] ByteSpan as_program_sees(const Access& access) const noexcept;
  void hear_done(const Access& access, const VectorClock& known);

  detail::WindowParts& parts_;
  Checker& checker_;
  Reporter reporter_;
  transport::Recipient* next_recipient_;
  team::Courier courier_; ///< of the rulings
  pid_t maker_;
  std::uint64_t asked_ = 0;                       ///< within a turn
  std::vector<std::pair<int, Bytes>> to_be_sent_; ///< under the server's lock

  std::mutex mutex_; ///< of the rest; only locks that guard one small thing are taken under it
  std::array<VectorClock, cell::count> cells_;
  History history_;
  std::list<Open> open_;
  WatchRation watch_ration_;
  bool is_closed_ = false;
};

} // namespace farside::check
