#include "lookout.hpp"

#include "heap.hpp"

#include <utility>

namespace farside::simulation {

using transport::Note;

class Lookout::Watcher final : public transport::Watcher {
public:
  Watcher(Lookout& lookout, Callbacks its_callbacks)
      : callbacks{std::move(its_callbacks)}, lookout_{lookout}, scheduler_{lookout.scheduler_},
        rank_{scheduler_.rank()}, fiber_{scheduler_.spawn(rank_, [this] { run(); })} {
    lookout.post_of(rank_).watcher = this;
  }
  ~Watcher() override {
    stop();
    lookout_.post_of(rank_).watcher = nullptr;
    lookout_.end(rank_, false);
  }

  void stop() noexcept override {
    is_stopped_ = true;
    wake();
    scheduler_.join(fiber_);
  }
  [[nodiscard]] Bytes local_card() const override { return card(); }
  Bytes remote_card(const std::string& /*interface*/) override { return card(); }
  void watch_local(std::uint64_t peer, ByteSpan its_card) noexcept override {
    watch(peer, its_card, false);
  }
  void watch_remote(std::uint64_t peer, ByteSpan its_card) noexcept override {
    watch(peer, its_card, true);
  }
  void send(ByteSpan its_card, const Note& note) override {
    if (!its_card.empty()) {
      send_to(ByteReader{its_card}.value<int>(), note);
    }
  }
  void resign() noexcept override { has_resigned_ = true; }

  void take(std::function<void(Watcher&)> errand) {
    errands_.push_back(std::move(errand));
    wake();
  }

  const Callbacks callbacks;
  std::set<std::uint64_t> watched;

private:
  /// As long as a real one with one address.
  [[nodiscard]] Bytes card() const {
    Bytes card = ByteWriter{}.value(rank_).take();
    card.resize(96);
    return card;
  }

  void wake() {
    if (std::exchange(is_idle_, false)) {
      scheduler_.wake(fiber_);
    }
  }

  void watch(std::uint64_t peer, ByteSpan its_card, bool is_remote) {
    if (watched.insert(peer).second) {
      const Charge nobodys;
      lookout_.begin(ByteReader{its_card}.value<int>(), {rank_, peer, is_remote});
    }
  }

  void send_to(int target, const Note& note) {
    if (!scheduler_.dice().one_in(lookout_.note_losses_)) {
      lookout_.leave(target, lookout_.latency_, [note, from = rank_](Watcher& there) {
        if (const std::optional<Note> reply = there.callbacks.hear(note)) {
          there.send_to(from, *reply);
        }
      });
    }
  }

  void run() {
    constexpr Time period = transport::tick_period;
    for (Time next = scheduler_.now() + period; !is_stopped_;) {
      if (!errands_.empty()) {
        const auto errand = std::move(errands_.front());
        errands_.pop_front();
        errand(*this);
      } else if (scheduler_.now() < next) {
        is_idle_ = true;
        scheduler_.doze(next - scheduler_.now());
        is_idle_ = false;
      } else {
        next = std::max(next + period, scheduler_.now() + period / 2);
        if (has_resigned_) {
          lookout_.end(rank_, false);
        }
        scheduler_.note_activity();
        callbacks.tick();
      }
    }
  }

  Lookout& lookout_;
  Scheduler& scheduler_;
  int rank_;
  Fiber& fiber_;
  std::deque<std::function<void(Watcher&)>> errands_;
  bool is_idle_ = false;
  bool is_stopped_ = false;
  bool has_resigned_ = false;
};

std::unique_ptr<transport::Watcher> Lookout::start(std::chrono::milliseconds timeout,
                                                   transport::Watcher::Callbacks callbacks) {
  timeout_ = timeout;
  return std::make_unique<Watcher>(*this, std::move(callbacks));
}

void Lookout::leave(int rank, Time delay, std::function<void(Watcher&)> errand) {
  const Charge nobodys;
  scheduler_.after(delay, [this, rank, errand = std::move(errand)] {
    if (Watcher* const watcher = post_of(rank).watcher;
        watcher != nullptr && !scheduler_.is_dead(rank)) {
      watcher->take(errand);
    }
  });
}

void Lookout::begin(int target, const Watch& watch) {
  if (post_of(target).has_ended) {
    return report(post_of(target), watch, false);
  }
  post_of(target).watched_by.push_back(watch);
  for (Post* const post : {&post_of(target), &post_of(watch.rank)}) {
    post->connections += watch.is_remote ? 1 : 0;
    post->most_connections = std::max(post->most_connections, post->connections);
  }
}

void Lookout::end(int rank, bool is_silent) {
  Post& post = post_of(rank);
  if (!std::exchange(post.has_ended, true)) {
    post.is_silent = is_silent;
    for (const Watch& watch : std::exchange(post.watched_by, {})) {
      post_of(watch.rank).connections -= watch.is_remote ? 1 : 0;
      report(post, watch, true);
    }
  }
}

void Lookout::report(const Post& ended, const Watch& watch, bool was_connected) {
  const bool is_certain = !watch.is_remote || (was_connected && !ended.is_silent);
  const bool is_refused = !ended.is_silent;
  leave(watch.rank, is_certain || is_refused ? latency_ : timeout_,
        [is_certain, is_refused, peer = watch.peer](Watcher& watcher) {
          if (is_certain) {
            watcher.callbacks.lost(peer, "has ended");
          } else {
            watcher.callbacks.unreachable(peer, "has ended or cannot be reached", is_refused);
            watcher.watched.erase(peer);
          }
        });
}

} // namespace farside::simulation
