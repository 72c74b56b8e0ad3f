#include "window/exposed_memory.hpp"

#include "window/question.hpp"

#include <algorithm>

namespace farside::detail {

using transport::Via;
namespace wire = transport::wire;

ExposedMemory::ExposedMemory(const Segments& segments, const team::Courier& courier, Health& health)
    : courier_{courier}, health_{health}, is_users_memory_{segments.is_users_memory()} {
  const Segment& own = *segments.find(courier.roster().rank);
  memory = own.memory;
  atomics = own.atomics;
  signals = own.signals;
  revoked = &segments.header->revoked_by;
}

Registrations ExposedMemory::register_memory(std::span<std::byte> bytes) const {
  const team::Roster& roster = courier_.roster();
  Registrations registrations;
  for (const Via via : {Via::shm, Via::network}) {
    transport::Backend* const backend = courier_.engine().backend(via);
    const bool wanted = via == Via::network ? roster.spans_nodes()
                                            : is_users_memory_ && roster.node_ranks.size() > 1;
    if (wanted && !bytes.empty() && bytes.data() != nullptr &&
        backend->traits().max_transfer != 0) {
      registrations[static_cast<std::size_t>(via)] = backend->register_memory(bytes);
    }
  }
  return registrations;
}

void ExposedMemory::expose(transport::Respondent& locks) {
  const auto back_ends = lock_back_ends();
  registrations_ = register_memory(memory);
  const std::scoped_lock lock{server().lock};
  server().expose(courier_.group(), *this);
  locks_ = &locks;
}

Bytes ExposedMemory::key(Via via) const {
  const auto back_ends = lock_back_ends();
  const auto& registration = registrations_[static_cast<std::size_t>(via)];
  return registration ? registration->key() : Bytes{};
}

void ExposedMemory::withdraw() noexcept {
  const auto back_ends = lock_back_ends();
  const std::scoped_lock lock{server().lock};
  if (std::exchange(locks_, nullptr) != nullptr) {
    server().withdraw(courier_.group());
  }
  registrations_ = {};
  regions_.clear();
}

std::uint64_t ExposedMemory::attach(std::span<std::byte> region, std::size_t unit) {
  const auto address = reinterpret_cast<std::uintptr_t>(region.data());
  const std::uint64_t offset = address - address % unit;
  const auto back_ends = lock_back_ends();
  Registrations registrations = register_memory(region);
  const std::scoped_lock lock{server().lock};
  regions_.add({offset, region, std::move(registrations)});
  return offset;
}

void ExposedMemory::detach(const void* base, const std::function<void()>& await_quiet) {
  std::unique_lock lock{server().lock};
  Regions::Region& region = regions_.starting_at(base);
  region.detaching = true;
  for (transport::Wait wait = courier_.wait(); !region.pins.empty(); lock.lock()) {
    const int rank = region.pins.back();
    transport::Peer& peer = courier_.roster().peer(rank);
    if (peer.is_lost()) {
      region.pins.pop_back();
    }
    lock.unlock();
    if (health_.is_revoked()) {
      await_quiet();
      break;
    }
    wait.depend_on(peer);
    wait.step(
        [&] { return text(courier_.describe("detach"), " waits for a transfer of rank ", rank); });
  }
  lock = {};
  const auto back_ends = lock_back_ends();
  const std::scoped_lock again{server().lock};
  regions_.remove(region);
}

std::optional<Bytes> ExposedMemory::answer(const wire::Call& call, Via via) {
  const team::Roster& roster = courier_.roster();
  if (!roster.has(call.rank)) {
    return Bytes{};
  }
  switch (static_cast<Question>(call.question)) {
  case Question::pin: return pin(call, via);
  case Question::unpin: unpin(call); return Bytes{};
  case Question::revoke:
    health_.mark_revoked(call.first < roster.peers.size() ? static_cast<int>(call.first)
                                                          : call.rank);
    return Bytes(health_.natives_in_flight == 0 ? 0 : 1);
  default: return locks_->answer(call, via);
  }
}

Bytes ExposedMemory::pin(const wire::Call& call, Via via) {
  Regions::Region* const region = regions_.holding(call.first, call.second);
  if (region == nullptr || region->detaching || health_.is_revoked()) {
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

void ExposedMemory::unpin(const wire::Call& call) noexcept {
  if (Regions::Region* const region = regions_.holding(call.first, 1)) {
    if (const auto found = std::find(region->pins.begin(), region->pins.end(), call.rank);
        found != region->pins.end()) {
      region->pins.erase(found);
    }
  }
}

} // namespace farside::detail
