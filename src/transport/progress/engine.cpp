#include "transport/progress/engine.hpp"

#include "memory/announcements.hpp"
#include "transport/loader.hpp"
#include "transport/progress/wait.hpp"
#include "transport/shm/backend.hpp"

#include <algorithm>

namespace farside::transport {
namespace {

/// A peer that has not taken our last messages by then is not polling, so it waits for none.
constexpr std::chrono::seconds drain_limit{5};

void add(Traffic& total, const Traffic& more) noexcept {
  total.operations += more.operations;
  total.bytes += more.bytes;
}

} // namespace

Engine::Engine(Settings settings)
    : settings_{std::move(settings)}, identity_{random_id(), random_id()}, crowded_{
                                                                               settings_.yield ==
                                                                               Switch::on} {}

void Engine::start(const std::function<void()>& tick) {
  const std::scoped_lock lock{first_.lock};
  if (!first_.lane(Via::shm)) {
    announcement_file();
    backends_[0] = open_shm(settings_);
    first_.lane(Via::shm) = std::make_unique<Lane>(*backends_[0], Via::shm, identity_, &server_);
  }
  if (!watchdog_) {
    const auto lost = [this, tick](std::uint64_t id, const std::string& cause) {
      lose(id, cause);
      tick();
    };
    const auto each_tick = [this, tick] {
      if (server_.is_starved()) {
        resign();
      }
      tick();
    };
    watchdog_ = std::make_unique<Watchdog>(
        settings_.peer_timeout, Watchdog::Callbacks{enable_announcements, lost, each_tick});
  }
}

void Engine::open_network(Transport which) {
  auto network = transport::open_network(which, settings_);
  auto lane = std::make_unique<Lane>(*network, Via::network, identity_, &server_);
  const std::scoped_lock lock{first_.lock};
  backends_[1] = std::move(network);
  first_.lane(Via::network) = std::move(lane);
  hand_over(first_);
}

void Engine::close_network() noexcept {
  const std::scoped_lock lock{first_.lock};
  first_.lane(Via::network).reset();
  backends_[1].reset();
  hand_over(first_);
}

void Engine::start_progress_thread() {
  if (settings_.progress_thread && !has_progress_thread()) {
    const std::scoped_lock lock{first_.lock};
    if (!owned_thread_) {
      owned_thread_ = std::make_unique<ProgressThread>(*this);
      thread_ = owned_thread_.get();
    }
  }
}

void Engine::drain() noexcept try {
  // Closing a connection can discard what the peer has not read, so wait until it says that it
  // has, or has closed itself. A message in shared memory has arrived once it is sent.
  Wait wait{*this, first_};
  for (bool drained = false; !drained && wait.elapsed() < drain_limit;
       persist([&] { wait.step(); })) {
    const std::scoped_lock lock{first_.lock};
    drained = true;
    first_.for_each_lane([&](Lane& lane) {
      lane.for_each_stream([&](Stream& stream) {
        if (lane.via() == Via::network && stream.failure() == nullptr &&
            !stream.has_reached(stream.mark(), Completion::remote)) {
          stream.ask_for_reply();
          watch(stream.peer());
          drained = false;
        }
      });
      drained &= lane.outbox().is_idle();
    });
  }
} catch (const std::exception& error) {
  std::string message;
  note_failure(message, "while sending the last messages: ", error.what());
  warn(message);
}

void Engine::stop_threads() noexcept {
  {
    const std::scoped_lock lock{first_.lock};
    thread_ = nullptr;
  }
  owned_thread_.reset();
}

void Engine::stop() noexcept {
  stopped_ = true;
  stop_threads();
  watchdog_.reset();
  std::size_t count = 1;
  while (worker(count) != nullptr) {
    ++count;
  }
  for (std::size_t left = count; left > 0; --left) { // later channels may be parts of the first
    Worker& each = *worker(left - 1);
    const std::scoped_lock lock{each.lock};
    each.lanes = {};
  }
  for (std::size_t left = count; left > 0; --left) {
    worker(left - 1)->run_chores();
  }
  server_ = {};
  backends_ = {};
  const std::scoped_lock lock{mutex_};
  for (auto& [id, peer] : peers_) {
    peer.neighbor.reset();
  }
}

Stats Engine::stats() {
  Stats total;
  for_each_worker([&](Worker& worker) {
    for (const auto path : {&Stats::shm_batched, &Stats::cma, &Stats::network_batched,
                            &Stats::network_native, &Stats::network_atomic}) {
      add(total.*path, worker.stats.*path);
    }
    worker.for_each_lane([&](Lane& lane) {
      (lane.via() == Via::shm ? total.shm_messages : total.network_messages) +=
          lane.outbox().sent();
      total.dropped_messages += lane.dropped();
    });
  });
  return total;
}

Peer& Engine::meet(std::uint64_t id, const std::function<void(Peer&)>& fill) {
  const std::scoped_lock lock{mutex_};
  Peer& peer = peers_[id];
  fill(peer);
  return peer;
}

void Engine::watch(Peer& peer) noexcept {
  if (peer.id == identity_.id || !peer.start_watching()) {
    return;
  }
  if (peer.same_host) {
    watchdog_->watch_local(peer.id, peer.watch_card);
  } else {
    watchdog_->watch_remote(peer.id, peer.watch_card);
  }
}

void Engine::lose(std::uint64_t id, const std::string& cause) {
  meet(id, [&](Peer& peer) { peer.lose(cause); });
  raise_alarms();
  const std::scoped_lock lock{first_.lock};
  server_.abandon(id);
}

void Engine::resign() noexcept {
  if (resigned_.exchange(true)) {
    return;
  }
  server_.starve();
  if (watchdog_) {
    watchdog_->resign();
  }
  {
    const std::scoped_lock lock{mutex_};
    for (auto& [id, peer] : peers_) {
      if (id != identity_.id) {
        peer.lose("is cut off"); // short enough to need no memory
      }
    }
  }
  raise_alarms();
}

void Engine::raise_alarms() noexcept {
  ++losses_;
  for_each_worker([this](Worker& worker) {
    worker.for_each_lane([](Lane& lane) { lane.raise_alarm(); });
    hand_over(worker);
  });
}

Worker* Engine::worker(std::size_t number) noexcept {
  const std::scoped_lock lock{mutex_};
  return number == 0 ? &first_ : number <= extras_.size() ? &extras_[number - 1].worker : nullptr;
}

Worker& Engine::lease_worker() {
  const std::scoped_lock lock{mutex_};
  const auto least = std::min_element(extras_.begin(), extras_.end(),
                                      [](auto& a, auto& b) { return a.leases < b.leases; });
  const bool may_add = extras_.size() + 1 < settings_.contexts;
  if (!may_add && extras_.empty()) {
    return first_;
  }
  const bool adds = may_add && (extras_.empty() || least->leases != 0);
  Extra& chosen = adds ? extras_.emplace_back() : *least;
  if (adds) {
    chosen.worker.number = extras_.size();
  }
  ++chosen.leases;
  return chosen.worker;
}

void Engine::return_worker(Worker& worker) noexcept {
  const std::scoped_lock lock{mutex_};
  for (Extra& extra : extras_) {
    extra.leases -= &extra.worker == &worker ? 1 : 0;
  }
}

Stream& Engine::stream(Worker& worker, Peer& peer, Via via) {
  std::unique_ptr<Lane>& lane = worker.lane(via);
  if (!lane) [[unlikely]] {
    if (stopped_) {
      fail(ErrorCode::invalid_argument, "the runtime has shut down");
    }
    const std::scoped_lock lock{first_.lock}; // whose own lanes exist before any team needs them
    lane = std::make_unique<Lane>(*backend(via), via, identity_, nullptr);
  }
  return lane->stream(peer);
}

bool Engine::poll(Worker& worker, bool by_program) {
  bool happened = false;
  if (const std::unique_lock lock{worker.lock, std::try_to_lock}) {
    worker.for_each_lane([&](Lane& lane) {
      if (by_program) { // the thread must not cut short a batch that the program is filling
        lane.send_open_batches();
      }
      happened |= lane.poll();
    });
    if (&worker == &first_) {
      if (server_.has_parked()) [[unlikely]] {
        server_.resume_parked();
      }
      if (ProgressThread* thread = thread_.load(std::memory_order_relaxed); thread && by_program) {
        thread->note_poll();
      }
    }
  }
  return (worker.has_chores() && worker.run_chores()) || happened;
}

bool Engine::progress(Worker& worker) { return poll(worker, true); }

bool Engine::progress_and_serve(Worker& worker) {
  const bool happened = progress(worker);
  return (&worker != &first_ && (!has_progress_thread() || on_progress_thread()) &&
          progress(first_)) ||
         happened;
}

bool Engine::serve() { return poll(first_, false); }

bool Engine::hand_over(Worker& worker) noexcept {
  ProgressThread* const thread = thread_.load(std::memory_order_relaxed);
  if (thread == nullptr || &worker != &first_) {
    return false;
  }
  thread->note_work();
  return true;
}

void Engine::set_idle_hook(IdleHook hook) {
  const std::scoped_lock lock{mutex_};
  idle_hook_ = hook;
}

void Engine::call_idle_hook() {
  std::unique_lock lock{mutex_};
  const IdleHook hook = idle_hook_;
  lock.unlock();
  if (hook.function != nullptr && !on_progress_thread()) {
    hook.function(hook.argument);
  }
}

} // namespace farside::transport
