// Sending calls, and waiting for them.

#include "window/functions/caller.hpp"

#include "team/insight/stopwatch.hpp"
#include "window/access/port.hpp"

#include <algorithm>
#include <cstring>

namespace farside::detail {
namespace {

using letters::Head;
using letters::Series;

/// Shared among the targets, within the next two. That bounds what a rank holds for others as well.
constexpr std::size_t credit_of_team = std::size_t{16} << 20;
constexpr std::size_t least_credit = std::size_t{8} << 10;
constexpr std::size_t most_credit = std::size_t{512} << 10;
/// One message within a node.
constexpr std::size_t longest_bundle = std::size_t{31} << 10;
/// Even a short bundle holds a buffer of the transport's.
constexpr std::size_t most_bundles = 32;

/// Whose function this thread is inside.
__thread const Caller* running __attribute__((tls_model("initial-exec"))) = nullptr;

/// Saturates.
std::size_t record_bytes(const Call& call) noexcept {
  std::size_t words = call.head.size();
  for (const ByteSpan tail : call.tails) {
    words += words_for(std::min(tail.size(), 2 * longest_call));
  }
  return 8 * words;
}

} // namespace

Caller::Caller(const Segments& segments, const team::Courier& courier, Health& health,
               const FastPaths& fast_paths, const HookSlot& hook) noexcept
    : lock_{courier.engine().first_worker().lock},
      fast_paths_{fast_paths}, segments_{segments}, courier_{courier}, health_{health}, hook_{hook},
      credit_{std::clamp(credit_of_team / courier.roster().count(), least_credit, most_credit)} {}

bool Caller::is_inside_function() noexcept { return running != nullptr; }

Caller::Inside::Inside(Caller& caller, std::uint64_t generation) noexcept {
  running = &caller;
  caller.spawning_ = nullptr;
  caller.spawning_number_ = generation + 1;
  caller.must_pause_.store(caller.is_cancelled_, std::memory_order_relaxed);
}

Caller::Inside::~Inside() { running = nullptr; }

void Caller::Outlet::end_series() noexcept {
  if (series_at != 0) {
    const auto bytes = static_cast<std::uint32_t>(used() - series_at - sizeof(Series));
    std::memcpy(&buffer[series_at + offsetof(Series, bytes)], &bytes, sizeof bytes);
  }
  series_at = function = 0;
}

[[gnu::always_inline]] inline void Caller::Outlet::write_head(const Call& call) noexcept {
  const std::span<const std::uint64_t> head = call.head;
  std::byte* place = std::exchange(cursor, cursor + head.size_bytes());
  ++calls;
  for (const std::uint64_t word : head) {
    std::memcpy(std::exchange(place, place + sizeof word), &word, sizeof word);
    asm(""); // so that these few words do not become a call of memcpy
  }
}

[[gnu::always_inline]] inline void Caller::Outlet::write(const Call& call,
                                                         bool is_awaited) noexcept {
  if (function != call.function || is_awaited) [[unlikely]] {
    end_series();
    series_at = used();
    function = is_awaited ? 0 : call.function;
    const Series series{call.function, 0, is_awaited ? 1U : 0U};
    cursor = std::copy_n(reinterpret_cast<const std::byte*>(&series), sizeof series, cursor);
  }
  write_head(call);
  std::byte* place = cursor;
  for (const ByteSpan tail : call.tails) {
    if (!tail.empty()) {
      std::byte* const next = place + 8 * words_for(tail.size());
      std::memset(next - 8, 0, 8);
      std::memcpy(std::exchange(place, next), tail.data(), tail.size());
    }
  }
  cursor = place;
}

template <bool is_usual>
[[gnu::always_inline]] inline bool Caller::extend(const Call& call, std::size_t bytes) noexcept {
  const Generation* const generation = running == nullptr ? &first_
                                       : running == this  ? spawning_
                                                          : nullptr;
  Outlet* const to = generation != nullptr ? generation->recent.find(call.target.rank) : nullptr;
  if (to == nullptr || to->planned_in != fast_paths_.epoch() ||
      bytes + sizeof(Series) > static_cast<std::size_t>(to->end - to->cursor) ||
      call.target.offset > to->size || call.element_bytes > to->size - call.target.offset) {
    return false;
  }
  if constexpr (is_usual) {
    if (to->function != call.function) {
      return false;
    }
    to->write_head(call);
  } else {
    to->write(call, false);
  }
  return true;
}

void Caller::issue(const Call& call) {
  // The usual call needs no stack frame.
  if (!call.tails.empty() || !lock_.as_favorite([&]() __attribute__((always_inline)) {
        return extend<true>(call, call.head.size_bytes());
      })) [[unlikely]] {
    issue_any(call);
  }
}

[[gnu::noinline]] void Caller::issue_any(const Call& call) {
  const std::size_t bytes = record_bytes(call);
  if (!lock_.run([&]() __attribute__((always_inline)) { return extend<false>(call, bytes); })) {
    add(call, nullptr);
  }
}

void Caller::issue_awaited(const Call& call, transport::Tracker& tracker, Delivery delivery) {
  const Awaited awaited{tracker, delivery};
  add(call, &awaited);
}

void Caller::check(const Call& call, std::size_t bytes) const {
  const auto [rank, offset] = call.target;
  const auto reject = [this](ErrorCode code, const auto&... parts) {
    fail(code, "call on ", health_.title(), ": ", parts...);
  };
  health_.check_usable("call");
  health_.check_rank(rank, "call");
  if (running != nullptr && running != this) {
    reject(ErrorCode::unsupported, "it comes from a function of another window, whose fence could "
                                   "not wait for it");
  }
  if (bytes > longest_call) {
    reject(ErrorCode::limit_exceeded, "its arguments exceed ", longest_call, " bytes");
  }
  if (call.element_bytes != 0 && segments_.flavor == Flavor::dynamic) {
    reject(ErrorCode::unsupported, "a dynamic window takes calls only at a rank, since a region "
                                   "could be detached under a function");
  }
  if (const std::uint64_t size = segments_.sizes[rank];
      offset > size || call.element_bytes > size - offset) {
    reject(ErrorCode::out_of_range,
           health_.vocabulary.excess(offset, call.element_bytes, size, rank));
  }
  health_.check_alive(rank, "call");
}

template <class Done> void Caller::wait_until(Guard& guard, const char* call, Done done) {
  for (transport::Wait wait = courier_.wait(); !done();) {
    if (wait.is_slow()) {
      check_targets();
    }
    const Targets::Unlocked unlocked{guard};
    health_.check_usable();
    wait.step([&] { return text(courier_.describe(call), " waits for remote functions to run"); });
  }
  if (is_cancelled_) [[unlikely]] {
    const Targets::Unlocked unlocked{guard};
    health_.check_usable();
  }
}

[[gnu::noinline]] void Caller::add(const Call& call, const Awaited* awaited) {
  const std::size_t bytes = record_bytes(call) + sizeof(Series);
  check(call, bytes - sizeof(Series));
  const std::uint64_t epoch = fast_paths_.epoch();
  if (Hook* const hook = hook_.active(); hook != nullptr && running == nullptr) {
    hook->before_access(Transfer{{.target = call.target}}, false);
  }

  Guard guard{lock_};
  if (is_cancelled_) [[unlikely]] {
    guard.unlock();
    health_.raise(
        health_.interruption().value_or(Error{ErrorCode::revoked, "the window has ended"}));
  }
  Outlet& to = outlet_for(call.target.rank);
  const std::uint64_t sent = to.sent;
  const std::size_t bundle = std::min(credit_ / 4, longest_bundle);
  if (to.used() + bytes > bundle) {
    send(to);
  }
  const bool may_wait = running == nullptr;
  if (may_wait && to.is_spent) {
    const team::Stopwatch watch{static_cast<Port&>(port()).parts().observers.log.get(),
                                profile::CallKind::issue, team::Stopwatch::From::first_wait};
    wait_until(guard, "call", [&] { return !to.is_spent; });
  }
  make_room(to, bytes);
  if (awaited != nullptr) {
    to.awaited.push_back(*awaited);
    awaited->tracker.expect();
  }
  to.write(call, awaited != nullptr);
  to.planned_in = epoch;
  // One that waits behind another gets company.
  if (to.used() > bundle || (awaited != nullptr && to.sent == to.finished)) {
    send(to);
  }
  courier_.engine().entrust(worker());
  if (to.sent != sent && may_wait && awaited == nullptr) {
    guard.unlock();
    courier_.engine().keep_up(worker());
  }
}

Caller::Outlet& Caller::outlet_for(int rank) {
  if (running != nullptr && spawning_ == nullptr) {
    spawning_ = &later_.try_emplace(spawning_number_, spawning_number_).first->second;
    has_spawned_ = true;
  }
  Generation& generation = running != nullptr ? *spawning_ : first_;
  generation.recent.reserve(generation.outlets.size() +
                            (generation.outlets.contains(rank) ? 0 : 1));
  return generation.recent.remember(
      generation.outlets.try_emplace(rank, generation, rank, segments_.sizes[rank]).first->second);
}

void Caller::make_room(Outlet& outlet, std::size_t bytes) {
  if (!outlet.is_listed) {
    open_.reserve(std::bit_ceil(open_.size() + 1));
    if (open_.empty()) {
      worker().list(*this);
    }
    open_.push_back(&outlet);
    outlet.is_listed = true;
    recount(outlet);
  }
  // It starts small, so that a rank which gets few calls costs little.
  const std::size_t used = std::max(outlet.used(), sizeof(Head));
  if (used + bytes > outlet.buffer.size()) {
    const std::size_t larger = std::max<std::size_t>(4 * outlet.buffer.size(), 512);
    outlet.buffer.resize(std::max(used + bytes, std::min({larger, credit_ / 4, longest_bundle})));
  }
  outlet.cursor = outlet.buffer.data() + used;
  outlet.end = outlet.buffer.data() + outlet.buffer.size();
}

std::size_t Caller::cost_of(std::size_t bundle) const noexcept {
  return std::max(bundle, credit_ / most_bundles);
}

void Caller::post(int rank, bool is_receipt, ByteSpan letter) const {
  const team::Roster& roster = courier_.roster();
  team::post_letter(courier_.engine(), roster.peer(rank), courier_.group(),
                    letters::tag(roster.rank, is_receipt), letter,
                    transport::wire::Command::for_window);
  courier_.engine().hand_over(worker());
}

void Caller::send(Outlet& outlet) {
  if (outlet.calls == 0) {
    return;
  }
  outlet.end_series();
  const Head head{outlet.generation.number};
  const ByteSpan bundle{outlet.buffer.data(), outlet.used()};
  std::memcpy(outlet.buffer.data(), &head, sizeof head);
  post(outlet.rank, false, bundle);

  Stats& stats = worker().stats;
  Traffic& traffic =
      courier_.roster().peer(outlet.rank).same_node ? stats.shm_batched : stats.network_batched;
  static_cast<Port&>(port()).count_calls(outlet.rank, bundle.size(), outlet.calls,
                                         std::min(credit_ / 4, longest_bundle));
  traffic.operations += std::exchange(outlet.calls, 0);
  traffic.bytes += bundle.size();
  ++outlet.sent;
  outlet.owed += cost_of(bundle.size());
  outlet.cursor = outlet.end = nullptr;
  if (outlet.buffer.size() > longest_bundle) {
    outlet.buffer = Bytes{};
  }
  recount(outlet);
}

void Caller::send_collected() {
  for (; !open_.empty(); open_.pop_back()) {
    Outlet& outlet = *open_.back();
    send(outlet);
    outlet.is_listed = false;
    outlet.cursor = outlet.end = nullptr;
    recount(outlet);
    retire(outlet.generation);
  }
}

void Caller::recount(Outlet& outlet) noexcept {
  const auto count = [](bool& counted, bool now, std::size_t& total) {
    total = total + (now ? 1 : 0) - (std::exchange(counted, now) ? 1 : 0);
  };
  Generation& generation = outlet.generation;
  count(outlet.is_busy, outlet.is_listed || outlet.sent != outlet.finished, generation.busy);
  count(outlet.is_spent, outlet.owed >= credit_, generation.spent);
  if (outlet.is_spent && generation.number == spawning_number_) {
    must_pause_.store(true, std::memory_order_relaxed);
  }
}

void Caller::retire(Generation& generation) noexcept {
  if (&generation != &first_ && generation.busy == 0) {
    spawning_ = spawning_ != &generation ? spawning_ : nullptr;
    later_.erase(std::uint64_t{generation.number});
  }
}

bool Caller::may_run(std::uint64_t generation) const noexcept {
  const auto next = later_.find(generation + 1);
  return next == later_.end() || next->second.spent == 0;
}

void Caller::await(int rank, const char* call) {
  if (running != nullptr) {
    return;
  }
  Guard guard{lock_};
  std::vector<std::pair<const Outlet*, std::uint64_t>> goals;
  const auto note = [&](Outlet& outlet) {
    if (outlet.is_busy) {
      send(outlet);
      persist([&] { goals.emplace_back(&outlet, outlet.sent); });
    }
  };
  if (rank != any_rank) {
    if (const auto found = first_.outlets.find(rank); found != first_.outlets.end()) {
      note(found->second);
    }
  } else if (first_.busy != 0) {
    for (auto& [each, outlet] : first_.outlets) {
      note(outlet);
    }
  }
  wait_until(guard, call, [&] {
    while (!goals.empty() && goals.back().first->finished >= goals.back().second) {
      goals.pop_back();
    }
    return goals.empty();
  });
}

bool Caller::await_offspring(const char* call) {
  Guard guard{lock_};
  wait_until(guard, call, [this] { return later_.empty(); });
  return std::exchange(has_spawned_, false);
}

} // namespace farside::detail
