#pragma once

#include "core/sanitizer.hpp"
#include "transport/directory/directory.hpp"
#include "transport/liveness/inquiries.hpp"
#include "transport/peers.hpp"
#include "transport/platform.hpp"
#include "transport/progress/progress_thread.hpp"
#include "transport/progress/worker.hpp"
#include "transport/server/server.hpp"
#include "transport/stream/lane.hpp"

#include <farside/settings.hpp>
#include <farside/stats.hpp>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

namespace farside::transport {

/// This process's end of the transport: its back ends, workers, peers, server and threads.
/// Thread-safe. After `stop` it is an empty shell that makes no progress.
class Engine {
public:
  explicit Engine(Settings settings, Platform& platform = this_machine());
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { stop(); }

  /// Opens shared memory and starts the watchdog, which calls `tick` now and then, and at once
  /// when it has lost a peer. The process takes that `id`. Does nothing the second time.
  void start(std::uint64_t id, const std::function<void()>& tick);
  /// Loads a network back end. There is at most one.
  void open_network(Transport which, const Settings& settings, Job job);
  /// Undoes that, before any peer has learnt the address.
  void close_network() noexcept;
  /// If the settings allow one and none runs yet.
  void start_progress_thread();
  /// Waits until what was sent has arrived, or its receiver is lost or waits for none of it. Then
  /// says goodbye, after which the peers that still poll send nothing more.
  void drain() noexcept;
  void stop_threads() noexcept;
  /// No window is exposed any more.
  void stop() noexcept;

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] const Identity& identity() const noexcept { return identity_; }
  [[nodiscard]] bool is_stopped() const noexcept { return stopped_; }
  [[nodiscard]] bool has_progress_thread() const noexcept { return thread_.load() != nullptr; }
  [[nodiscard]] Watcher& watchdog() const noexcept { return *watchdog_; }
  /// Null if it is not open. Its calls need the first worker's lock, as do the server's.
  [[nodiscard]] Backend* backend(Via via) const noexcept {
    return backends_[static_cast<std::size_t>(via)].get();
  }
  [[nodiscard]] Server& server() noexcept { return server_; }
  [[nodiscard]] Stats stats();

  /// Whether waits give up the core at once.
  [[nodiscard]] bool is_crowded() const noexcept {
    return crowded_.load(std::memory_order_relaxed);
  }
  void note_crowding() noexcept { crowded_ = settings_.yield != Switch::off; }

  [[nodiscard]] Peers& peers() noexcept { return peers_; }
  [[nodiscard]] Directory& directory() noexcept { return directory_; }
  /// Before the team's first message.
  void note_team(int size) noexcept;
  /// How others reach this process over the network, which is open.
  [[nodiscard]] Bytes contact(bool from_other_hosts);
  /// Tells all ranks of the overlay, though the program may not call again. The caller holds no
  /// lock.
  void spread(Overlay& overlay, const News& news);

  /// For a slow wait, which calls this again and again: the peer's death will be noticed.
  void watch(Peer& peer) noexcept;
  /// The same without the help of a vigil, and for good. The peer is of this host, or located.
  void watch_directly(Peer& peer) noexcept;
  /// This process leaves the job, though it lives on: to all others it has ended, and they are lost
  /// to it. Allocates nothing. The caller holds no lock.
  void resign() noexcept;
  [[nodiscard]] bool has_resigned() const noexcept { return resigned_; }
  /// Grows when peers are lost.
  [[nodiscard]] unsigned losses() const noexcept { return losses_; }

  [[nodiscard]] Worker& first_worker() noexcept { return first_; }
  /// The least used one for a new context, which is never the first unless that is all there is.
  Worker& lease_worker();
  void return_worker(Worker& worker) noexcept;
  /// Under the worker's lock.
  Stream& stream(Worker& worker, Peer& peer, Via via);

  /// One round for the program: sends open batches, polls, runs chores. Never blocks.
  bool progress(Worker& worker);
  /// The same, and a round on the first worker too unless the progress thread sees to that. Two
  /// ranks that wait on contexts of their own must still serve each other.
  bool progress_and_serve(Worker& worker);
  /// The program's rounds on one lane alone, under its worker's lock, for what a card answers
  /// within microseconds. It gives up soon, and leaves the chores to the caller.
  template <class Done>
  [[gnu::always_inline]] void poll_briefly(Worker& worker, Lane& lane, Done done) {
    constexpr int most_rounds = 128;
    worker.send_unsent();
    int rounds = is_crowded() ? 1 : most_rounds;
    do {
      lane.poll();
    } while (!done() && --rounds != 0);
    after_poll(worker, Poller::program);
  }
  /// A round for a program that is filling batches, and has just sent one. It sends only what is
  /// overdue, and spares the progress thread from waking up to compete with it.
  void keep_up(Worker& worker) { poll(worker, Poller::busy_program); }
  /// A round on the first worker, for the progress thread. What is unsent may be as old as `since`.
  bool serve(std::optional<Worker::Clock::time_point> since = {}) {
    return poll(first_, Poller::thread, since);
  }
  /// The same on the further workers that were entrusted to it, and that the program has left
  /// alone. True if it must come again.
  bool help_contexts(std::optional<Worker::Clock::time_point> since);
  [[nodiscard]] bool has_entrusted() const noexcept { return has_entrusted_.load(); }
  /// Under any worker's lock, after it has left something unsent or under way. If there is a
  /// progress thread, that will move on even if the program does not call again.
  void entrust(Worker& worker) noexcept {
    if (&worker == &first_) {
      hand_over(worker);
    } else if (!worker.is_entrusted.load(std::memory_order_relaxed)) {
      entrust_context(worker);
    }
  }
  /// Under the worker's lock, after it has sent something that must arrive though the program may
  /// not call again. True if the progress thread sees to that; else the caller must.
  bool hand_over(Worker& worker) noexcept;

  /// Where the caller synchronises with other ranks, and through them with the thread that serves
  /// them. It holds no lock.
  void show_order_with_server() noexcept {
    if constexpr (under_thread_sanitizer) {
      const std::scoped_lock lock{first_.lock};
    }
  }

  struct IdleHook {
    void (*function)(void*) = nullptr;
    void* argument = nullptr;
  };
  void set_idle_hook(IdleHook hook);
  void call_idle_hook();

private:
  struct Extra {
    Worker worker;
    std::size_t leases = 0;
  };

  enum class Poller : std::uint8_t { program, busy_program, thread };

  bool poll(Worker& worker, Poller poller,
            const std::optional<Worker::Clock::time_point>& since = {});
  void entrust_context(Worker& worker) noexcept;
  [[gnu::always_inline]] void after_poll(Worker& worker, Poller poller) {
    const bool by_program = poller != Poller::thread;
    if (&worker != &first_) {
      worker.is_polled.store(by_program, std::memory_order_relaxed);
      return;
    }
    if (server_.has_parked()) [[unlikely]] {
      server_.resume_parked();
    }
    if (directory_.has_work()) [[unlikely]] {
      run_directory([this] { directory_.work(); });
    }
    if (ProgressThread* thread = thread_.load(std::memory_order_acquire); thread && by_program) {
      thread->note_poll(poller == Poller::busy_program || worker.has_chores());
    }
  }
  /// Under the first worker's lock. Runs `work`, and sends what the directory has posted.
  void run_directory(const std::function<void()>& work);
  Directory::Actions directory_actions();
  void seek(Worker& worker, Peer& peer);
  void await_acknowledgements();
  void exchange_goodbyes(std::chrono::steady_clock::duration limit);
  Inquiries::Actions inquiry_actions();
  void start_watchdog(const std::function<void()>& tick);

  // On the watchdog's thread
  void tell(const Peer& peer, Note::Kind kind);
  std::optional<Note> hear(const Note& note);
  void check_streams();
  void check(Worker& worker, Stream& stream);
  /// Has all that depends on `peer` fail, here and there.
  void lose(Peer& peer, const std::string& cause);

  void raise_alarms() noexcept;
  /// By its number, which is 0 for the first. Null past the last.
  Worker* worker(std::size_t number) noexcept;
  /// Each under its lock.
  template <class Visit> void for_each_worker(Visit visit) {
    for (std::size_t number = 0; Worker* const each = worker(number); ++number) {
      const std::scoped_lock lock{each->lock};
      visit(*each);
    }
  }

  Settings settings_;
  Platform& platform_;
  Identity identity_;
  Manners manners_;
  std::atomic<bool> crowded_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> has_network_ = false;
  std::atomic<bool> resigned_ = false;
  std::atomic<bool> has_entrusted_ = false; ///< some further worker may be
  std::atomic<unsigned> losses_ = 0;

  Peers peers_;
  Directory directory_;
  std::vector<Stream*> posted_to_; ///< by the directory, under the first worker's lock

  std::mutex mutex_; ///< of the next two; no other lock is taken under it
  std::deque<Extra> extras_;
  IdleHook idle_hook_;

  Inquiries inquiries_;
  // These three belong to the watchdog's thread.
  unsigned ticks_ = 0;
  bool is_serving_ = false;
  bool needs_pongs_ = false;

  std::array<std::unique_ptr<Backend>, 2> backends_;
  Server server_;
  Worker first_;
  std::unique_ptr<Watcher> watchdog_;
  std::unique_ptr<ProgressThread> owned_thread_;
  std::atomic<ProgressThread*> thread_ = nullptr;
};

} // namespace farside::transport
