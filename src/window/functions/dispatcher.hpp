#pragma once

#include "window/functions/caller.hpp"
#include "window/functions/table.hpp"

#include <any>
#include <list>
#include <map>
#include <memory>

namespace farside::detail {

/// Runs the functions that ranks call on this rank's part of a window, one at a time, as a chore of
/// the first worker. Its state is under that worker's lock, which no function runs under.
class Dispatcher final : public transport::Recipient, private transport::Chore {
public:
  Dispatcher(const FunctionTable& table, std::any state, Caller& caller, const Segments& segments,
             const team::Courier& courier, const Health& health) noexcept;

  [[nodiscard]] const FunctionTable& table() const noexcept { return table_; }
  /// Once the window is complete. Until then, calls only queue up.
  void start(std::weak_ptr<const void> window);
  /// From the watchdog's thread. Never waits.
  void tick();
  /// For good. Returns once no function runs, and refuses the calls that are left or still come.
  void close() noexcept;

  bool receive(std::uint64_t tag, Bytes letter) override;

private:
  struct Bundle {
    int caller;
    Bytes letter;
    std::size_t done = sizeof(letters::Head);
    // The series that is under way, if `done` has not reached its end.
    std::size_t series_end = sizeof(letters::Head);
    letters::Series series = {};
    bool has_failed = false; ///< of the calls that nobody awaits, only the first says so
  };
  using Queues = std::map<std::uint64_t, std::list<Bundle>>;

  [[nodiscard]] transport::Worker& worker() const noexcept {
    return courier_.engine().first_worker();
  }
  /// The earliest generation that has calls and may run, so that a search spreads evenly.
  [[nodiscard]] Queues::iterator next_queue() noexcept;
  void schedule() noexcept;
  void run() noexcept override;
  void take_turn(std::unique_lock<BiasedLock>& guard, Queues::iterator queue);
  void refuse(Queues::iterator queue);
  /// These hold no lock.
  void run_some(Bundle& bundle, ByteWriter& receipt) const;
  void run_series(Bundle& bundle, ByteWriter& receipt) const;

  const FunctionTable& table_;
  std::any state_;
  Caller& caller_;
  const Segments& segments_;
  const team::Courier& courier_;
  const Health& health_;

  Queues queues_; ///< by generation
  std::weak_ptr<const void> window_;
  std::shared_ptr<const void> hold_; ///< for as long as it is a chore
  enum class Phase : std::uint8_t { starting, open, closed } phase_ = Phase::starting;
  bool is_running_ = false;
};

} // namespace farside::detail
