#pragma once

#include "check/pairing.hpp"
#include "check/tripwires.hpp"
#include "core/front_end/meetings.hpp"
#include "team/insight/monitor.hpp"

#include <condition_variable>
#include <map>
#include <thread>

namespace farside::check {

/// What holds operations, as the checker sees it. It is called within a turn.
class Holder {
public:
  /// Carries out the writes that another rank seems to wait for, or that have been held for long.
  /// With `at_once`, all. True if any are left.
  virtual bool release_writes(bool at_once) noexcept = 0;

protected:
  Holder() = default;
  ~Holder() = default;
};

/// One rank's checking mode: what it knows of the order of all ranks' operations, and the thread
/// that keeps held operations from holding up a correct program.
class Checker final : public team::Examiner {
public:
  /// Guards all that is held, and the clock. Its holder may wait for another rank's server, which
  /// needs no turn; so that wait must run no code of the program's, which might.
  class Turn {
  public:
    explicit Turn(Checker& checker) : lock_{checker.mutex_} {}

  private:
    std::scoped_lock<std::recursive_mutex> lock_; ///< a revocation comes back in from such a wait
    transport::ChoreBlock no_callbacks_;
    transport::HookBlock no_mpi_;
  };

  Checker();
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker() { stop_thread(); }

  // These need no turn.
  /// For each team that is made from a communicator. Rank 0 says once what cannot be seen.
  void join(int job_rank, int job_size);
  void stop() noexcept;
  [[nodiscard]] Findings& findings() noexcept { return findings_; }
  [[nodiscard]] Moment now() const noexcept;

  void meet(detail::TeamState& team, const char* call) override;
  /// The same for a call on the window of that `channel`, or with a `detail`.
  Attendance meet(detail::TeamState& team, std::uint64_t channel, const team::Subject& subject,
                  std::string call, std::string detail = {});
  void notice() noexcept override { meetings_->notice(); }
  void note_call() noexcept { ++calls_; }
  /// Grows with every collective call.
  [[nodiscard]] std::uint64_t meetings() const noexcept { return calls_ + meetings_->phase(); }

  /// Another rank's write is about to land here, after all that `clock` knows.
  void note_arrival(const VectorClock& clock) noexcept;
  /// The program may load what such writes bring, from now until the job next meets.
  void listen() noexcept;
  /// It can store into another rank's memory, or load what another has stored.
  void note_pointer() noexcept { has_pointers_ = true; }
  /// Counts the program's waits for a change of its own memory.
  std::atomic<std::uint64_t> looks = 0;
  /// Grows while this rank, or another, polls this rank's memory in vain.
  std::atomic<std::uint64_t> hunger = 0;
  /// While it has a window with remote functions, which tell what they like to whom they like.
  std::atomic<int> function_windows = 0;

  // These need one.
  void add(Holder& holder);
  void remove(Holder& holder) noexcept { std::erase(holders_, &holder); }
  /// After a holder has taken a write.
  void note_write(bool has_result) noexcept;
  /// For a call that programs spin on. If it has been called many times in a row, this rank's
  /// writes leave, since it may be waiting for their answer, and it returns true.
  bool poll() noexcept;

  [[nodiscard]] std::uint8_t place() const noexcept { return place_; }
  [[nodiscard]] bool is_blind() const noexcept;
  std::uint64_t next_serial() noexcept { return ++serial_; }
  std::shared_ptr<const VectorClock> clock();
  /// The stamp of operations that are about to be carried out.
  std::uint64_t tick();
  VectorClock release();
  void acquire(const VectorClock& other);

  WatchRation watch_ration;
  int watchpoints = 0;          ///< on results
  std::size_t copied_bytes = 0; ///< of sources

private:
  void run() noexcept;
  void stop_thread() noexcept;

  Findings findings_;
  Meetings own_meetings_;
  Meetings* meetings_;
  std::atomic<std::uint64_t> calls_ = 0;
  std::atomic<std::uint64_t> listens_until_ = 0; ///< a phase
  std::atomic<bool> has_pointers_ = false;
  std::atomic<bool> is_always_blind_ = false;

  std::mutex arrivals_mutex_; ///< no other lock is taken under it
  VectorClock arrivals_;

  std::recursive_mutex mutex_; ///< of the rest
  int job_rank_ = no_rank;
  int job_size_ = 0;
  std::uint8_t place_ = 0;
  std::shared_ptr<const VectorClock> clock_ = std::make_shared<VectorClock>();
  std::uint64_t serial_ = 0;
  unsigned polls_ = 0;
  std::uint64_t polled_in_ = 0; ///< a phase: polls with a barrier between them are no spin
  std::map<std::uint64_t, Error> broken_teams_;
  std::vector<Holder*> holders_;
  bool has_writes_ = false;
  bool stops_ = false;
  std::condition_variable_any woken_;
  std::thread thread_;
};

} // namespace farside::check
