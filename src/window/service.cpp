#include "window/service.hpp"

#include "window/window_state.hpp"

#include <algorithm>

namespace farside::detail {

using transport::Via;
namespace wire = transport::wire;

Service::Service(WindowState& window) : window_{window} {
  const Segment& own = window.own();
  memory = own.memory;
  atomics = own.atomics;
  signals = own.signals;
  revoked = &window.segments().header->revoked_by;
}

Registrations Service::register_memory(std::span<std::byte> bytes) const {
  const sync::Roster& roster = window_.roster();
  Registrations registrations;
  for (const Via via : {Via::shm, Via::network}) {
    const bool wanted = via == Via::network
                            ? roster.spans_nodes()
                            : window_.segments().is_users_memory() && roster.node_ranks.size() > 1;
    if (wanted && !bytes.empty() && bytes.data() != nullptr &&
        window_.engine().backend(via)->traits().max_transfer != 0) {
      registrations[static_cast<std::size_t>(via)] =
          window_.engine().backend(via)->register_memory(bytes);
    }
  }
  return registrations;
}

void Service::expose() {
  const std::scoped_lock lock{window_.engine().first_worker().lock};
  registrations_ = register_memory(memory);
  window_.engine().server().expose(window_.id(), *this);
  exposed_ = true;
}

Bytes Service::key(Via via) const {
  const std::scoped_lock lock{window_.engine().first_worker().lock};
  const auto& registration = registrations_[static_cast<std::size_t>(via)];
  return registration ? registration->key() : Bytes{};
}

void Service::withdraw() noexcept {
  const std::scoped_lock lock{window_.engine().first_worker().lock};
  if (std::exchange(exposed_, false)) {
    window_.engine().server().withdraw(window_.id());
  }
  registrations_ = {};
  regions_.clear();
}

std::uint64_t Service::attach(std::span<std::byte> region, std::size_t unit) {
  const auto address = reinterpret_cast<std::uintptr_t>(region.data());
  const std::uint64_t offset = address - address % unit;
  const std::scoped_lock lock{window_.engine().first_worker().lock};
  regions_.add({offset, region, register_memory(region)});
  return offset;
}

void Service::detach(const void* base) {
  const sync::Courier& courier = window_.courier();
  std::unique_lock lock{window_.engine().first_worker().lock};
  Regions::Region& region = regions_.starting_at(base);
  region.detaching = true;
  for (transport::Wait wait = courier.wait(); !region.pins.empty(); lock.lock()) {
    const int rank = region.pins.back();
    transport::Peer& peer = window_.roster().peer(rank);
    if (peer.is_lost() || wait.gives_up(window_.is_revoked())) {
      region.pins.pop_back();
    }
    lock.unlock();
    wait.depend_on(peer);
    wait.step(
        [&] { return text(courier.describe("detach"), " waits for a transfer of rank ", rank); });
  }
  regions_.remove(region);
}

std::optional<Bytes> Service::answer(const wire::Call& call, Via via) {
  if (!window_.roster().has(call.rank)) {
    return Bytes{};
  }
  switch (static_cast<Question>(call.question)) {
  case Question::lock:
    if (call.first <= static_cast<std::uint64_t>(LockKind::part_of_all) &&
        !request_lock(call.rank, static_cast<LockKind>(call.first), call.second)) {
      return std::nullopt;
    }
    break;
  case Question::unlock:
    unlock(call.rank, call.first == 0 ? LockMode::exclusive : LockMode::shared);
    break;
  case Question::holders:
    return ByteWriter{}.string(describe_holders(window_, window_.own(), remote_readers())).take();
  case Question::pin: return pin(call, via);
  case Question::unpin:
    if (Regions::Region* region = regions_.holding(call.first, 1)) {
      if (const auto found = std::find(region->pins.begin(), region->pins.end(), call.rank);
          found != region->pins.end()) {
        region->pins.erase(found);
      }
    }
    break;
  case Question::revoke:
    window_.mark_revoked(call.first < window_.roster().peers.size() ? static_cast<int>(call.first)
                                                                    : call.rank);
    return Bytes(window_.natives_in_flight() == 0 ? 0 : 1);
  }
  return Bytes{};
}

Bytes Service::pin(const wire::Call& call, Via via) {
  Regions::Region* const region = regions_.holding(call.first, call.second);
  if (region == nullptr || region->detaching || window_.is_revoked()) {
    return {};
  }
  const auto& registration = region->registrations[static_cast<std::size_t>(via)];
  Bytes answer =
      registration ? ByteWriter{}.value(region->offset).bytes(registration->key()).take() : Bytes{};
  if (answer.empty() || answer.size() > wire::max_answer) {
    return {};
  }
  region->pins.push_back(call.rank);
  return answer;
}

bool Service::try_grant(int rank, LockKind kind) {
  if (!window_.own().control->lock.try_enter(mode_of(kind), rank)) {
    return false;
  }
  if (kind != LockKind::exclusive) {
    ++readers_[rank];
  }
  return true;
}

bool Service::request_lock(int rank, LockKind kind, std::uint64_t tag) {
  sync::LockWord& word = window_.own().control->lock;
  const bool passes = kind == LockKind::part_of_all;
  if ((passes || !word.has_queue()) && try_grant(rank, kind)) {
    return true;
  }
  waiters_.push_back({rank, kind, tag, passes ? 0 : word.take_ticket()});
  word.suspected = true;
  return false;
}

bool Service::serve(const Waiter& waiter) {
  sync::LockWord& word = window_.own().control->lock;
  const bool passes = waiter.kind == LockKind::part_of_all;
  const int poisoner = word.poisoned_by.load() - 1;
  if (poisoner == no_rank) {
    if (!(passes || word.is_turn_of(waiter.ticket)) ||
        !(window_.roster().peer(waiter.rank).is_lost() ||
          (word.admits(mode_of(waiter.kind)) && try_grant(waiter.rank, waiter.kind)))) {
      return false;
    }
    if (!passes) {
      word.serve_next();
    }
  }
  window_.courier().send_locked(waiter.rank, static_cast<sync::Tag>(waiter.tag),
                                poisoner == no_rank ? ByteSpan{}
                                                    : std::as_bytes(std::span{&poisoner, 1}));
  return true;
}

bool Service::resume() {
  // The waiters of a revoked window hear of that from whoever revoked it.
  std::erase_if(waiters_,
                [this](const Waiter& waiter) { return window_.is_revoked() || serve(waiter); });
  return !waiters_.empty();
}

void Service::unlock(int rank, LockMode mode) {
  sync::LockWord& word = window_.own().control->lock;
  if (mode == LockMode::exclusive) {
    if (word.writer() == rank) {
      word.leave(mode);
    }
  } else if (const auto reader = readers_.find(rank); reader != readers_.end()) {
    word.leave(mode);
    if (--reader->second == 0) {
      readers_.erase(reader);
    }
  }
}

std::vector<int> Service::remote_readers() const {
  std::vector<int> ranks;
  ranks.reserve(readers_.size());
  for (const auto& entry : readers_) {
    ranks.push_back(entry.first);
  }
  return ranks;
}

void Service::check_holders() {
  sync::LockWord& word = window_.own().control->lock;
  std::vector<int> involved;
  {
    const std::scoped_lock lock{window_.engine().first_worker().lock};
    word.suspected = !waiters_.empty();
    involved = remote_readers();
    for (const int rank : involved) {
      if (window_.roster().peer(rank).is_lost()) {
        word.poison(rank);
      }
    }
    for (const Waiter& waiter : waiters_) {
      involved.push_back(waiter.rank);
    }
  }
  for (const int rank : involved) {
    window_.engine().watch(window_.roster().peer(rank));
  }
  judge_holders(window_, window_.own());
}

} // namespace farside::detail
