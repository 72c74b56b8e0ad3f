#include "transport/progress/engine.hpp"

#include "memory/announcements.hpp"

#include <algorithm>

namespace farside::transport {
namespace {

void add(Traffic& total, const Traffic& more) noexcept {
  total.operations += more.operations;
  total.bytes += more.bytes;
}

} // namespace

Engine::Engine(Settings settings, Platform& platform)
    : settings_{std::move(settings)}, platform_{platform}, identity_{0, random_id()},
      crowded_{settings_.yield == Switch::on},
      directory_{peers_, manners_.greeting, directory_actions()}, inquiries_{settings_.peer_timeout,
                                                                             inquiry_actions()} {
  server_.directory = &directory_;
}

void Engine::start(std::uint64_t id, const std::function<void()>& tick) {
  const std::scoped_lock lock{first_.lock};
  if (!first_.lane(Via::shm)) {
    announcement_file();
    enable_announcements();
    identity_.id = id;
    backends_[0] = platform_.open_shm(settings_);
    first_.lane(Via::shm) =
        std::make_unique<Lane>(*backends_[0], Via::shm, identity_, manners_, &server_);
  }
  if (!watchdog_) {
    start_watchdog(tick);
  }
}

void Engine::open_network(Transport which, const Settings& settings, Job job) {
  auto network = platform_.open_network(which, settings, job);
  auto lane = std::make_unique<Lane>(*network, Via::network, identity_, manners_, &server_);
  const std::scoped_lock lock{first_.lock};
  backends_[1] = std::move(network);
  first_.lane(Via::network) = std::move(lane);
  has_network_ = true;
  hand_over(first_);
}

void Engine::close_network() noexcept {
  const std::scoped_lock lock{first_.lock};
  first_.lane(Via::network).reset();
  backends_[1].reset();
  has_network_ = false;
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
  if (watchdog_) {
    watchdog_->stop(); // first, because its thread uses the pointer
    watchdog_.reset();
  }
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
  server_.clear();
  backends_ = {};
  peers_.for_each([](Peer& peer) { peer.neighbor.reset(); });
}

Stats Engine::stats() {
  Stats total;
  for_each_worker([&](Worker& worker) {
    for (const auto path : {&Stats::shm_batched, &Stats::cma, &Stats::network_batched,
                            &Stats::network_native, &Stats::network_atomic}) {
      add(total.*path, worker.stats.*path);
    }
    worker.for_each_lane([&](Lane& lane) {
      (lane.via() == Via::shm ? total.shm_messages : total.network_messages) += lane.sent();
      total.dropped_messages += lane.dropped();
    });
  });
  return total;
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
    lane = std::make_unique<Lane>(*backend(via), via, identity_, manners_, nullptr);
  }
  Stream& stream = lane->stream(peer);
  if (!stream.is_addressed()) [[unlikely]] {
    seek(worker, peer);
  }
  return stream;
}

bool Engine::poll(Worker& worker, Poller poller,
                  const std::optional<Worker::Clock::time_point>& since) {
  bool happened = false;
  if (const std::unique_lock lock{worker.lock, std::try_to_lock}) {
    if (poller == Poller::program) {
      worker.send_unsent();
    } else { // a batch that the program is filling must not be cut short too soon
      worker.send_overdue(settings_.batch_delay, since);
    }
    worker.for_each_lane([&](Lane& lane) { happened |= lane.poll(); });
    after_poll(worker, poller);
  }
  return (worker.has_chores() && worker.run_chores()) || happened;
}

bool Engine::progress(Worker& worker) { return poll(worker, Poller::program); }

bool Engine::progress_and_serve(Worker& worker) {
  const bool happened = progress(worker);
  return (&worker != &first_ && (!has_progress_thread() || on_progress_thread()) &&
          progress(first_)) ||
         happened;
}

bool Engine::help_contexts(std::optional<Worker::Clock::time_point> since) {
  /// So that the other workers, and the other ranks, get their turn.
  constexpr int most_rounds = 256;
  has_entrusted_ = false;
  for (std::size_t number = 1; Worker* const each = worker(number); ++number) {
    if (each->is_entrusted && !each->is_polled.exchange(false, std::memory_order_relaxed)) {
      for (int round = 0; round < most_rounds && poll(*each, Poller::thread, since); ++round) {
      }
      if (const std::unique_lock lock{each->lock, std::try_to_lock}) {
        bool is_busy =
            (settings_.batch_delay.count() != 0 && each->has_unsent()) || each->has_chores();
        each->for_each_lane([&](const Lane& lane) { is_busy = is_busy || lane.is_busy(); });
        each->is_entrusted = is_busy;
      }
    }
    if (each->is_entrusted) {
      has_entrusted_ = true;
    }
  }
  return has_entrusted_;
}

void Engine::entrust_context(Worker& worker) noexcept {
  if (ProgressThread* const thread = thread_.load()) {
    worker.is_entrusted = true;
    if (!has_entrusted_.exchange(true)) {
      thread->wake();
    }
  }
}

bool Engine::hand_over(Worker& worker) noexcept {
  ProgressThread* const thread = thread_.load(std::memory_order_acquire);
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
