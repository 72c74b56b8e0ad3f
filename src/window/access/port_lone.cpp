// A lone put or get by the card, and its flush, with nothing to check or plan but the range. The
// plan is that of the last such operation to the rank, and holds for the epoch of the fast paths.

#include "window/access/port.hpp"

namespace farside::detail {
namespace {

using Flight = transport::Natives::Flight;

/// Every back end moves this much in one piece.
constexpr std::size_t longest_repeat = 4096;

} // namespace

[[gnu::always_inline]] inline Target* Port::open_for(Address at, std::size_t bytes) noexcept {
  Target* const to = targets_.find(at.rank);
  if (to == nullptr || to->lone_in != parts_.fast_paths.epoch() || bytes - 1 >= longest_repeat ||
      at.offset >= to->size || bytes > to->size - at.offset || to->stream->failure() != nullptr) {
    return nullptr;
  }
  if (to->dirty_index == Target::clean) [[likely]] {
    return to;
  }
  const auto low = static_cast<std::int64_t>(at.offset);
  if (to->run >= lone_operations && parts_.segments.card.served) {
    return nullptr;
  }
  to->footprints.prune(to->stream->natives().retired());
  const transport::Mark before{
      to->issued.batches, to->after.results,
      std::max(to->after.natives,
               to->footprints.obstacle(low, low + static_cast<std::int64_t>(bytes)))};
  return to->stream->has_reached(before, Completion::remote) ? to : nullptr;
}

template <class Start>
[[gnu::always_inline]] inline bool Port::post_lone(Target& to, Address at, std::size_t bytes,
                                                   Start start) try {
  targets_.soil(to);
  transport::Natives& natives = to.stream->natives();
  Health& health = parts_.health;
  if (!natives.post(
          nullptr, health.natives_in_flight, [&](Flight & flight) __attribute__((always_inline)) {
            return health.is_revoked() ? transport::Post::retry
                                       : start(to.stream->lane().channel(),
                                               {*to.endpoint, **to.key, at.offset}, flight);
          })) {
    return false;
  }
  to.issued.natives = to.posted = natives.posted();
  ++to.run;
  tally(*to.native, bytes);
  return true;
} catch (const std::exception&) { // the long way will meet it again, and knows what to do
  return false;
}

bool Port::repeat_put(const void* source, std::size_t bytes, Address to) noexcept {
  const std::scoped_lock lock{worker().lock};
  Target* const target = open_for(to, bytes);
  const bool is_copied = bytes <= copied_source_bytes;
  if (target == nullptr || (is_copied && !target->footprints.has_room()) ||
      !post_lone(*target, to, bytes,
                 [&](transport::Channel& channel, transport::RemoteMemory at, Flight& flight) {
                   return channel.write(
                       at, {flight.keep(static_cast<const std::byte*>(source), bytes), bytes},
                       flight);
                 })) {
    return false;
  }
  if (is_copied) {
    const auto low = static_cast<std::int64_t>(to.offset);
    target->footprints.add(low, low + static_cast<std::int64_t>(bytes), target->posted);
    target->planned_in = 0;
  } else {
    target->borrowing = target->posted;
  }
  return true;
}

bool Port::repeat_get(void* result, std::size_t bytes, Address from) noexcept {
  const std::scoped_lock lock{worker().lock};
  Target* const target = open_for(from, bytes);
  if (target == nullptr ||
      !post_lone(*target, from, bytes,
                 [&](transport::Channel& channel, transport::RemoteMemory at, Flight& flight) {
                   return channel.read(at, {static_cast<std::byte*>(result), bytes}, flight);
                 })) {
    return false;
  }
  target->borrowing = target->posted;
  return true;
}

bool Port::try_flush(int rank, Completion completion) {
  if (parts_.caller != nullptr) [[unlikely]] {
    return false;
  }
  {
    const std::scoped_lock lock{worker().lock};
    Target* const target = targets_.find_dirty(rank);
    if (target == nullptr || target->lone_in != parts_.fast_paths.epoch() ||
        target->issued.batches != target->after.batches) {
      return false;
    }
    transport::Stream& stream = *target->stream;
    const transport::Natives& natives = stream.natives();
    const std::uint64_t goal = target->goal(completion).natives;
    if (natives.retired() < goal) {
      engine().poll_briefly(worker(), stream.lane(), [&] { return natives.retired() >= goal; });
    }
    if (stream.failure() != nullptr || stream.results().has_refusal() ||
        parts_.health.is_revoked()) {
      return false;
    }
    if (stream.has_reached(target->issued, Completion::remote)) {
      targets_.cleanse(*target);
    } else if (!stream.has_reached(target->goal(completion), completion)) {
      return false;
    }
  }
  if (worker().has_chores()) [[unlikely]] {
    worker().run_chores();
  }
  full_fence();
  if ((attention.load(std::memory_order_relaxed) & FastPaths::wary) != 0) [[unlikely]] {
    after_flush();
  }
  return true;
}

} // namespace farside::detail
