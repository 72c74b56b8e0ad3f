#include "team/collectives/split_barrier.hpp"

namespace farside::team {

std::uint64_t SplitBarrier::start() {
  relay_.begin("start_barrier");
  const std::span<const Hop> hops = relay_.schedule();
  transport::Engine& engine = relay_.courier().engine();
  const std::scoped_lock first{engine.first_worker().lock};
  const std::scoped_lock serving{engine.server().lock};
  hops_ = hops;
  ++started_;
  if (resume()) {
    engine.server().park(*this);
  }
  engine.hand_over(engine.first_worker());
  return started_;
}

bool SplitBarrier::resume() {
  const Courier& courier = relay_.courier();
  for (; finished_ != started_; next_hop_ = 0, ++finished_) {
    for (; next_hop_ != hops_.size(); has_sent_ = false, ++next_hop_) {
      const Hop& hop = hops_[next_hop_];
      if (hop.to != no_rank && !std::exchange(has_sent_, true)) {
        courier.send_locked(hop.to, Tag::split_barrier, {});
      }
      if (hop.from != no_rank && !courier.try_receive(hop.from, Tag::split_barrier)) {
        awaited_ = hop.from;
        return true;
      }
    }
  }
  return false;
}

void SplitBarrier::stop() noexcept {
  if (started_ != 0) {
    transport::Engine& engine = relay_.courier().engine();
    const std::scoped_lock first{engine.first_worker().lock};
    const std::scoped_lock serving{engine.server().lock};
    engine.server().unpark(*this);
  }
}

bool SplitBarrier::advance(std::uint64_t number, transport::Wait& wait, bool only_tests) {
  if (finished_ < number) {
    try {
      relay_.begin("a started barrier");
      relay_.idle(wait, awaited_,
                  only_tests ? Relay::Waiting::by_tests : Relay::Waiting::for_start);
    } catch (const Error&) {
      stop();
      throw;
    }
  }
  if (finished_ < number) {
    return false;
  }
  // The others must get our last letters even if the program never calls again.
  transport::Engine& engine = relay_.courier().engine();
  transport::Worker& worker = engine.first_worker();
  for (const Hop& hop : hops_) {
    if (hop.to != no_rank) {
      transport::Peer& peer = relay_.roster().peer(hop.to);
      std::unique_lock lock{worker.lock};
      transport::Stream& stream = engine.stream(worker, peer, peer.via());
      see_off(engine, worker, stream, std::move(lock));
    }
  }
  return true;
}

bool SplitBarrier::test(std::uint64_t number) {
  transport::Wait& wait = testing_ ? *testing_ : testing_.emplace(relay_.courier().wait());
  const bool has_ended = advance(number, wait, true);
  if (has_ended) {
    testing_.reset();
  }
  return has_ended;
}

void SplitBarrier::wait(std::uint64_t number) {
  testing_.reset();
  for (transport::Wait wait = relay_.courier().wait(); !advance(number, wait, false);) {
  }
}

} // namespace farside::team
