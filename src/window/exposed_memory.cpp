#include "window/exposed_memory.hpp"

#include "window/question.hpp"

#include <algorithm>

namespace farside::detail {

using transport::Via;
namespace wire = transport::wire;

ExposedMemory::ExposedMemory(const Segments& segments, const team::Courier& courier, Health& health)
    : segments_{segments}, courier_{courier}, health_{health} {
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
    const bool wanted = via == Via::network
                            ? roster.spans_nodes()
                            : segments_.is_users_memory() && roster.node_ranks.size() > 1;
    if (wanted && !bytes.empty() && bytes.data() != nullptr &&
        backend->traits().max_transfer != 0) {
      registrations[static_cast<std::size_t>(via)] = backend->register_memory(bytes);
    }
  }
  return registrations;
}

void ExposedMemory::expose(transport::Respondent& locks, EndLease give_back) {
  const auto back_ends = lock_back_ends();
  registrations_ = register_memory(memory);
  transport::Backend* const network = courier_.engine().backend(Via::network);
  if (segments_.card.synchronizes()) {
    auto* const control = segments_.find(courier_.roster().rank)->control;
    control_ = network->register_memory(
        {reinterpret_cast<std::byte*>(control), sizeof *control + signals.size_bytes()});
  }
  if (segments_.card.transfers() && segments_.flavor == Flavor::dynamic) {
    directory_.emplace(*network);
  }
  give_back_ = std::move(give_back);
  const std::scoped_lock lock{server().lock};
  server().expose(courier_.group(), *this);
  locks_ = &locks;
}

Bytes ExposedMemory::key(Via via) const {
  const auto back_ends = lock_back_ends();
  return packed_key(via);
}

Bytes ExposedMemory::packed_key(Via via) const {
  const auto& registration = registrations_[static_cast<std::size_t>(via)];
  return via == Via::network && directory_ ? directory_->key()
         : registration                    ? registration->key()
                                           : Bytes{};
}

Bytes ExposedMemory::control_key() const {
  const auto back_ends = lock_back_ends();
  return control_ ? control_->key() : Bytes{};
}

std::vector<int> ExposedMemory::key_holders() const {
  const std::scoped_lock lock{server().lock};
  return {key_holders_.begin(), key_holders_.end()};
}

void ExposedMemory::withdraw() noexcept {
  const auto back_ends = lock_back_ends();
  const std::scoped_lock lock{server().lock};
  if (std::exchange(locks_, nullptr) != nullptr) {
    server().withdraw(courier_.group(), health_.revoker());
  }
  registrations_ = {};
  control_.reset();
  directory_.reset();
  regions_.clear();
}

std::uint64_t ExposedMemory::attach(std::span<std::byte> region, std::size_t unit) {
  const auto address = reinterpret_cast<std::uintptr_t>(region.data());
  const std::uint64_t offset = address - address % unit;
  const auto back_ends = lock_back_ends();
  Registrations registrations = register_memory(region);
  const transport::Registration* const network =
      registrations[static_cast<std::size_t>(Via::network)].get();
  const std::scoped_lock lock{server().lock};
  Regions::Region& added = regions_.add({offset, region, std::move(registrations)});
  if (directory_ && !segments_.card.served && network != nullptr) {
    try {
      added.listed = directory_->add(offset, region.size(), network->key());
    } catch (...) {
      regions_.remove(added);
      throw;
    }
  }
  return offset;
}

void ExposedMemory::detach(const void* base, const EndLease& recall,
                           const std::function<void()>& await_quiet) {
  std::unique_lock lock{server().lock};
  Regions::Region& region = regions_.starting_at(base);
  region.detaching = true;
  for (transport::Wait wait = courier_.wait(); !region.pins.empty() || !region.lessees.empty();
       lock.lock()) {
    const bool is_pin = !region.pins.empty();
    const int rank = is_pin ? region.pins.back() : *region.lessees.begin();
    transport::Peer& peer = courier_.roster().peer(rank);
    if (is_pin && peer.is_lost()) {
      region.pins.pop_back();
    }
    lock.unlock();
    if (health_.is_revoked()) {
      await_quiet();
      break;
    }
    if (!is_pin && recall(rank, region.offset)) {
      const std::scoped_lock briefly{server().lock};
      region.lessees.erase(rank);
    }
    wait.depend_on(peer);
    wait.step(
        [&] { return text(courier_.describe("detach"), " waits for a transfer of rank ", rank); });
  }
  lock = {};
  const auto back_ends = lock_back_ends();
  const std::scoped_lock again{server().lock};
  if (region.listed) {
    directory_->remove(*region.listed);
  }
  regions_.remove(region);
}

std::optional<Bytes> ExposedMemory::answer(const wire::Call& call, Via via) {
  const team::Roster& roster = courier_.roster();
  if (!roster.has(call.rank)) {
    return Bytes{};
  }
  switch (static_cast<Question>(call.question)) {
  case Question::keys: return keys(call, via);
  case Question::pin: return pin(call, via);
  case Question::unpin: unpin(call); return Bytes{};
  case Question::lease: return lease(call);
  case Question::recall: return Bytes(give_back_(call.rank, call.first) ? 0 : 1);
  case Question::revoke:
    health_.mark_revoked(call.first < roster.count() ? static_cast<int>(call.first) : call.rank);
    return Bytes(health_.natives_in_flight == 0 ? 0 : 1);
  default: return locks_->answer(call, via);
  }
}

void ExposedMemory::note_holder(int rank) {
  if (courier_.roster().is_large()) {
    key_holders_.insert(rank);
  }
}

// A revoked window gives none, since it may have made sure of their holders already.
Bytes ExposedMemory::keys(const wire::Call& call, Via via) {
  if (health_.is_revoked()) {
    return ByteWriter{}.value(health_.revoker()).take();
  }
  note_holder(call.rank);
  ByteWriter out;
  return out.value(no_rank)
      .bytes(packed_key(via))
      .bytes(control_ ? control_->key() : Bytes{})
      .take();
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
  note_holder(call.rank);
  region->pins.push_back(call.rank);
  return answer;
}

Bytes ExposedMemory::lease(const wire::Call& call) {
  Regions::Region* const region = regions_.holding(call.first, 1);
  if (region == nullptr || region->detaching || health_.is_revoked()) {
    return {};
  }
  const auto& registration = region->registrations[static_cast<std::size_t>(Via::network)];
  Bytes answer = registration ? ByteWriter{}
                                    .value(region->offset)
                                    .value(std::uint64_t{region->memory.size()})
                                    .bytes(registration->key())
                                    .take()
                              : Bytes{};
  if (answer.empty() || answer.size() > wire::max_answer) {
    return {};
  }
  note_holder(call.rank);
  region->lessees.insert(call.rank);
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
