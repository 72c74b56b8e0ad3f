#include "transport/liveness/watchdog.hpp"

#include "core/os/thread.hpp"
#include "core/text.hpp"
#include "transport/liveness/host_watcher.hpp"
#include "transport/liveness/remote/intercom.hpp"
#include "transport/liveness/remote/lifeline.hpp"
#include "transport/liveness/remote/listener.hpp"
#include "transport/stream/tracker.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <utility>

namespace farside::transport {

using watchdog::adopt;
using watchdog::Card;
using watchdog::HostWatcher;
using watchdog::Intercom;
using watchdog::Lifeline;
using watchdog::LifelineWatcher;
using watchdog::Listener;
using watchdog::ListeningSocket;
using watchdog::Poller;

/// Other threads only leave errands. Everything below them belongs to the watchdog's thread.
class Watchdog::State {
public:
  State(std::chrono::milliseconds timeout, Callbacks callbacks)
      : callbacks_{std::move(callbacks)}, hosts_{poller_, timeout,
                                                 std::bind_front(&State::report_remote, this)},
        thread_{start_thread("farside-watch", [this] { run(); })} {}
  State(const State&) = delete;
  State(State&&) = delete;
  State& operator=(const State&) = delete;
  State& operator=(State&&) = delete;

  ~State() { stop(); }

  void stop() noexcept {
    if (!thread_.joinable()) {
      return;
    }
    if (errand_bell_.fd() < 0) {
      thread_.detach(); // in a forked child, which has no such thread
      return;
    }
    stopped_ = true;
    ring();
    thread_.join();
  }

  [[nodiscard]] Bytes local_card() const { return ByteWriter{}.value(lifeline_.handle()).take(); }

  Bytes remote_card(const std::string& interface) {
    const std::scoped_lock lock{card_mutex_};
    if (remote_card_.empty()) {
      auto listening = std::make_shared<ListeningSocket>(ListeningSocket::open(interface));
      Bytes card = listening->card.pack();
      leave([this, listening] {
        if (listening->socket.get() >= 0) { // or a first attempt has lost it
          listener_.emplace(poller_, *listening);
        }
        if (listening->note_socket.get() >= 0) {
          intercom_.emplace(poller_, std::move(listening->note_socket), listening->card.token,
                            listening->site, callbacks_.hear);
        }
      });
      remote_card_ = std::move(card);
    }
    return remote_card_;
  }

  void watch_local(std::uint64_t peer, ByteSpan card) {
    watch(peer, [this, peer, lifeline = ByteReader{card}.value<FileHandle>()] {
      lifelines_.watch(peer, lifeline);
    });
  }

  void watch_remote(std::uint64_t peer, ByteSpan card) {
    watch(peer, [this, peer, unpacked = Card::unpack(card)] { hosts_.watch(peer, unpacked); });
  }

  /// A failure costs one watch, and never the thread. Its cause is likely to recur for every
  /// peer, so only the first is told.
  template <class Work> void attempt(Work&& work) noexcept {
    try {
      persist(work);
    } catch (const std::exception& error) {
      if (!warned_.test_and_set()) {
        std::string message;
        note_failure(message, "the death of a rank may go unnoticed: ", error.what());
        warn(message);
      }
    }
  }

  void send(ByteSpan card, const Note& note) {
    if (intercom_ && !card.empty()) {
      intercom_->send(Card::unpack(card), note);
    }
  }

  void resign() noexcept { resigned_ = true; }

private:
  using Clock = std::chrono::steady_clock;
  using Errand = std::function<void()>;

  void watch(std::uint64_t peer, Errand errand) {
    std::list<Errand> one{std::move(errand)};
    const std::scoped_lock lock{mutex_};
    if (watched_.insert(peer).second) {
      errands_.splice(errands_.end(), one);
      ring();
    }
  }

  void leave(Errand errand) {
    const std::scoped_lock lock{mutex_};
    errands_.push_back(std::move(errand));
    ring();
  }

  void ring() noexcept { ::eventfd_write(errand_bell_.fd(), 1); }

  /// One that lacks a descriptor stays for the next tick.
  void run_errands() {
    {
      const std::scoped_lock lock{mutex_};
      eventfd_t rings = 0;
      ::eventfd_read(errand_bell_.fd(), &rings);
      taken_.splice(taken_.end(), errands_);
    }
    taken_.remove_if([this](const Errand& errand) {
      bool is_over = true;
      attempt([&] {
        try {
          errand();
        } catch (const Error& error) {
          is_over = error.code() != ErrorCode::system;
          if (is_over) {
            throw;
          }
        }
      });
      return is_over;
    });
  }

  void run() {
    Clock::time_point next_tick = Clock::now() + tick_period;
    while (!stopped_) {
      const Clock::time_point now = Clock::now();
      if (now < next_tick) {
        attempt(
            [&] { poller_.serve(std::chrono::ceil<std::chrono::milliseconds>(next_tick - now)); });
        continue;
      }
      // Time for which this process was stopped is not made up for: it is no peer's silence.
      next_tick = std::max(next_tick + tick_period, now + tick_period / 2);
      attempt([this] { tick(); });
    }
  }

  void tick() {
    run_errands();
    if (resigned_) {
      lifeline_.cut();
      listener_.reset();
    }
    lifelines_.tick();
    hosts_.tick(tick_period);
    if (listener_) {
      listener_->tick();
    }
    if (callbacks_.tick) {
      callbacks_.tick();
    }
  }

  void report(std::uint64_t peer, const std::string& cause) noexcept {
    if (callbacks_.lost) {
      attempt([&] { callbacks_.lost(peer, cause); });
    }
  }

  void report_remote(std::uint64_t peer, const std::string& cause, HostWatcher::Evidence evidence) {
    if (evidence == HostWatcher::Evidence::ended || !callbacks_.unreachable) {
      report(peer, cause);
      return;
    }
    callbacks_.unreachable(peer, cause, evidence == HostWatcher::Evidence::refusal);
    const std::scoped_lock lock{mutex_};
    watched_.erase(peer);
  }

  const Callbacks callbacks_;
  Lifeline lifeline_;
  std::atomic_flag warned_;

  std::mutex card_mutex_;
  Bytes remote_card_;

  std::mutex mutex_;
  std::unordered_set<std::uint64_t> watched_;
  std::list<Errand> errands_;

  std::list<Errand> taken_;
  Poller poller_;
  Poller::Source errand_bell_{poller_,
                              adopt(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "an eventfd"),
                              EPOLLIN, [this] { run_errands(); }};
  LifelineWatcher lifelines_{poller_, [this](std::uint64_t peer) { report(peer, "has ended"); }};
  HostWatcher hosts_;
  std::optional<Listener> listener_;
  std::optional<Intercom> intercom_;
  std::atomic<bool> resigned_ = false;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

Watchdog::Watchdog(std::chrono::milliseconds timeout, Callbacks callbacks)
    : state_{std::make_unique<State>(timeout, std::move(callbacks))} {}

Watchdog::~Watchdog() = default;

Bytes Watchdog::local_card() const { return state_->local_card(); }

Bytes Watchdog::remote_card(const std::string& interface) { return state_->remote_card(interface); }

void Watchdog::watch_local(std::uint64_t peer, ByteSpan card) noexcept {
  state_->attempt([&] { state_->watch_local(peer, card); });
}

void Watchdog::watch_remote(std::uint64_t peer, ByteSpan card) noexcept {
  state_->attempt([&] { state_->watch_remote(peer, card); });
}

void Watchdog::stop() noexcept { state_->stop(); }

void Watchdog::send(ByteSpan card, const Note& note) { state_->send(card, note); }

void Watchdog::resign() noexcept { state_->resign(); }

} // namespace farside::transport
