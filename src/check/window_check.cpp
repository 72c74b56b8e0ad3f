// Holding operations, and carrying them out.

#include "check/window_check.hpp"

#include <utility>

namespace farside::check {
namespace {

using detail::Port;

/// Beyond these bounds on memory, operations are carried out before they must be.
constexpr std::size_t longest_queue = 1024;
constexpr std::size_t most_copied_bytes = std::size_t{256} << 20;
/// Of one operation, the target hears of so many blocks.
constexpr std::size_t most_blocks = 4096;
/// Of so many writes of a queue it hears at once, and so can report before the program trips.
constexpr std::size_t most_announced = 16;
/// For a rank that waits for a write by plain loads, or in MPI, of which nobody hears.
constexpr std::chrono::nanoseconds longest_hold = std::chrono::seconds{1};
/// Most writes are flushed sooner, so that asking whether anybody waits would be wasted.
constexpr std::chrono::nanoseconds first_asking = std::chrono::milliseconds{1};

/// Disjoint ranges of offsets.
class Ranges {
public:
  [[nodiscard]] bool overlaps(std::int64_t begin, std::int64_t end) const noexcept {
    const auto next = begins_.upper_bound(begin);
    return next != begins_.end() && next->second < end;
  }
  void add(std::int64_t begin, std::int64_t end) {
    for (auto next = begins_.upper_bound(begin); next != begins_.end() && next->second < end;) {
      begin = std::min(begin, next->second);
      end = std::max(end, next->first);
      next = begins_.erase(next);
    }
    begins_[end] = begin;
  }

private:
  std::map<std::int64_t, std::int64_t> begins_; ///< by their ends
};

/// Moves out those that are demanded, with any that `order` or a common byte puts before them.
std::list<Held> choose(std::list<Held>& held, const std::function<bool(const Held&)>& demand) {
  std::list<Held> chosen;
  Ranges ranges;
  std::uint64_t ordered_after = 0;
  for (auto after = held.end(); after != held.begin();) {
    const auto each = std::prev(after);
    const detail::Transfer& transfer = each->transfer;
    if (each->access.serial < ordered_after || demand(*each) ||
        ranges.overlaps(transfer.low(), transfer.high())) {
      persist([&] { ranges.add(transfer.low(), transfer.high()); });
      ordered_after = std::max(ordered_after, each->access.ordered_after);
      chosen.splice(chosen.begin(), held, each);
    } else {
      after = each;
    }
  }
  return chosen;
}

bool any_held(const Held& /*held*/) noexcept { return true; }

} // namespace

WindowCheck::WindowCheck(detail::WindowParts& parts, Checker& checker, bool is_disjoint)
    : parts_{parts}, checker_{checker},
      is_disjoint_{is_disjoint}, reporter_{parts, checker.findings()}, referee_{parts, checker} {
  parts.courier.engine().start_progress_thread(); // for the referee
  parts.fast_paths.shut_all();
  parts.observers.inspector = this;
  const Checker::Turn turn{checker_};
  checker_.add(*this);
  checker_.function_windows += parts.caller ? 1 : 0;
  if (parts.segments.flavor == Flavor::shared) {
    checker_.note_pointer();
  }
}

void WindowCheck::close() noexcept {
  if (!is_closed_.exchange(true)) {
    const Checker::Turn turn{checker_};
    cancel();
    queues_.clear();
    checker_.remove(*this);
    checker_.function_windows -= parts_.caller ? 1 : 0;
    referee_.close();
  }
}

void WindowCheck::for_each_queue(const Port* port, int rank,
                                 const std::function<void(Queue&)>& visit) {
  const bool is_one = port != nullptr && rank != any_rank;
  FirstError errors;
  for (auto entry = is_one ? queues_.find({port, rank}) : queues_.begin();
       entry != queues_.end();) {
    Queue& queue = entry->second;
    if ((port == nullptr || port == &queue.port) && (rank == any_rank || rank == queue.rank)) {
      errors.run([&] { visit(queue); });
    }
    entry = queue.held.empty() ? queues_.erase(entry) : std::next(entry);
    entry = is_one ? queues_.end() : entry;
  }
  errors.rethrow();
}

void WindowCheck::hold(Port& port, const detail::Transfer& transfer, Source source) {
  const Checker::Turn turn{checker_};
  const int rank = transfer.rank;
  parts_.health.check_usable(); // or a revocation would have passed this one by
  if (lazy_lock_alls_ != 0 && touched_.insert(rank).second) {
    exchange(rank, 0, cell::exclusive);
  }
  // MPI gives the program its buffer back later than farside does.
  const bool is_lent = source == Source::by_its_size
                           ? transfer.bytes > copied_source_bytes ||
                                 parts_.health.vocabulary.dialect() == Dialect::mpi
                           : source == Source::lent;
  Queue& queue = queues_.try_emplace({&port, rank}, Queue{port, rank}).first->second;
  const std::shared_ptr<const VectorClock> clock = checker_.clock();
  Held& held = queue.held.emplace_back(transfer, is_lent);
  held.clock = clock;
  held.meetings = checker_.meetings();
  held.access = {.serial = checker_.next_serial(),
                 .context = port.worker().number,
                 .ordered_after = queue.ordered_after,
                 .locally_complete = UINT64_MAX,
                 .issued = moment(),
                 .done = {},
                 .rank = parts_.courier.roster().rank,
                 .place = checker_.place(),
                 .action = transfer.action,
                 .writes = held.writes(),
                 .is_blind = is_disjoint_ || checker_.is_blind(),
                 .is_near = parts_.courier.roster().peer(rank).same_host};
  checker_.copied_bytes += held.copied_bytes();
  if (transfer.tracker != nullptr) {
    transfer.tracker->expect();
  }
  if (transfer.has_result()) {
    guard_buffers(held);
  }
  if (held.writes()) {
    checker_.note_write(transfer.has_result());
  }
  attempt([&] {
    if (queue.held.size() > longest_queue || checker_.copied_bytes > most_copied_bytes) {
      const std::uint64_t last =
          std::next(queue.held.begin(), std::ssize(queue.held) / 2)->access.serial;
      carry_out(
          queue, [last](const Held& each) { return each.access.serial <= last; }, Cause::checker);
    } else if (!transfer.has_result() && queue.held.size() <= most_announced) {
      announce(held);
    }
  });
}

Moment WindowCheck::moment() const noexcept {
  const Moment now = checker_.now();
  return {is_disjoint_ ? 0 : now.phase, now.time};
}

void WindowCheck::guard_buffers(Held& held) {
  /// The thread's other debug registers are for what other ranks put.
  constexpr int most_watchpoints = 2;
  const ByteSpan result = held.result_bounds();
  const ByteSpan segment = parts_.exposed.memory;
  const bool is_dynamic = parts_.segments.flavor == Flavor::dynamic;
  const auto overlaps = [result](ByteSpan memory) {
    return result.data() < memory.data() + memory.size() &&
           memory.data() < result.data() + result.size();
  };
  const bool is_exposed = is_dynamic || segment.data() == nullptr || overlaps(segment);
  // The segment has a second mapping of the global variables.
  const bool is_global =
      std::ranges::any_of(parts_.segments.globals, overlaps, &GlobalPages::memory);
  if ((is_exposed || is_global) && held.transfer.rank == parts_.courier.roster().rank) {
    return; // it may be what the operation reads
  }
  if (is_dynamic) {
    held.save_result();
  }
  held.spoil_result(checker_.watchpoints < most_watchpoints && checker_.watch_ration.grants(),
                    !is_exposed || segment.empty());
  checker_.watchpoints += held.has_watchpoint() ? 1 : 0;
}

void WindowCheck::announce(const Held& held) {
  const int rank = held.transfer.rank;
  if (rank == held.access.rank && held.is_lent()) {
    return; // a look at its source might pass for a load of its target
  }
  Errand errand{.clocks = {*held.clock}};
  Access open = held.access;
  open.is_open = true;
  held.list_blocks(open, most_announced, errand.accesses);
  referee_.ask(rank, errand);
}

void WindowCheck::order(Port& port, int rank) {
  attempt([&] {
    const std::uint64_t serial = checker_.next_serial();
    for_each_queue(&port, rank, [serial](Queue& queue) { queue.ordered_after = serial; });
  });
}

void WindowCheck::complete(Port& port, int rank, Completion completion,
                           const transport::Tracker* tracker) {
  const auto demand = [tracker](const Held& held) {
    return tracker == nullptr || held.transfer.tracker == tracker;
  };
  attempt([&] {
    bool has_read = false;
    for_each_queue(&port, rank, [&](Queue& queue) {
      has_read = has_read || (!queue.held.empty() && queue.held.back().transfer.has_result());
      completion == Completion::remote ? carry_out(queue, demand, Cause::program)
                                       : complete_locally(queue, demand);
    });
    if (has_read && checker_.poll() && rank != any_rank) {
      exchange(rank, 0, 0, true);
    }
  });
}

void WindowCheck::complete(int rank) noexcept {
  attempt([&] {
    for_each_queue(nullptr, rank,
                   [&](Queue& queue) { carry_out(queue, any_held, Cause::program); });
  });
}

void WindowCheck::before_signal(Port& port, int rank) {
  const std::optional<ErrorCode> failure = attempt([&] {
    for_each_queue(&port, rank, [&](Queue& queue) { carry_out(queue, any_held, Cause::checker); });
    exchange(rank, cell::notices, 0);
  });
  // Data may have been dropped. A signal still follows an access that its target has refused.
  if (failure == ErrorCode::out_of_memory) {
    parts_.health.throw_kept();
  }
}

void WindowCheck::complete_locally(Queue& queue, const Demand& demand) {
  const auto can_stay = [this](const Held& held) {
    return !held.transfer.has_result() &&
           (held.copied_bytes() != 0 ||
            checker_.copied_bytes + held.transfer.bytes <= most_copied_bytes);
  };
  const std::uint64_t serial = checker_.next_serial();
  for (Held& held : queue.held) {
    if (!demand(held) || !can_stay(held)) {
      continue;
    }
    const std::size_t copied = held.copied_bytes();
    reporter_.misuse(held.transfer, held.copy_source());
    checker_.copied_bytes += held.copied_bytes() - copied;
    held.access.locally_complete = std::min(held.access.locally_complete, serial);
    if (held.transfer.tracker != nullptr && !held.transfer.confirmed) {
      const std::scoped_lock lock{queue.port.worker().lock};
      std::exchange(held.transfer.tracker, nullptr)->settle(nullptr);
    }
  }
  carry_out(
      queue,
      [&](const Held& held) { return held.access.locally_complete > serial && demand(held); },
      Cause::checker);
}

Errand WindowCheck::errand_for(std::list<Held>& chosen, Cause cause) {
  // Whoever sees an atomic's effect knows of the atomics, and of what had to come before them.
  std::optional<std::uint64_t> ordered_after;
  for (const Held& held : chosen) {
    if (held.transfer.is_atomic() && held.writes()) {
      ordered_after = held.access.ordered_after;
    }
  }
  Errand errand;
  const std::uint64_t first_stamp = checker_.tick();
  if (ordered_after) {
    errand.releases = cell::notices;
    errand.released = checker_.release();
  }
  const std::uint64_t last_stamp = checker_.tick();
  if (std::ranges::any_of(chosen, &Held::writes)) {
    errand.arrival = checker_.release();
  }

  const Moment now = moment(); // before anybody can see any of them
  const VectorClock* last_clock = nullptr;
  for (const Held& held : chosen) {
    if (std::exchange(last_clock, held.clock.get()) != held.clock.get()) {
      errand.clocks.push_back(*held.clock);
    }
    Access done = held.access;
    const bool is_known = done.is_atomic() || done.serial < ordered_after.value_or(0) ||
                          done.locally_complete != UINT64_MAX;
    done.stamp = is_known ? first_stamp : last_stamp;
    done.done = now;
    done.clock = static_cast<std::uint32_t>(errand.clocks.size() - 1);
    done.is_late = cause == Cause::program &&
                   (held.meetings != checker_.meetings() || held.transfer.rank == done.rank);
    held.list_blocks(done, most_blocks, errand.accesses);
  }
  return errand;
}

void WindowCheck::carry_out(Queue& queue, const Demand& demand, Cause cause) {
  std::list<Held> chosen = choose(queue.held, demand);
  if (chosen.empty()) {
    return;
  }
  queue.hunger.reset();
  FirstError errors;
  errors.run([&] { referee_.ask(queue.rank, errand_for(chosen, cause)); });
  // All at once, since one's source may be another's result.
  for (Held& held : chosen) {
    checker_.watchpoints -= held.has_watchpoint() ? 1 : 0;
    const Misuse misuse = held.take_buffers();
    errors.run([&] { reporter_.misuse(held.transfer, misuse); });
  }
  Port& port = queue.port;
  std::optional<transport::Failure> failure;
  auto unissued = chosen.begin();
  try {
    for (; unissued != chosen.end(); ++unissued) {
      port.reissue({&unissued->transfer, 1});
    }
  } catch (const Error& error) {
    failure = {error.code(), text("was not reached: ", error.what())};
    errors.run([] { throw; });
  } catch (const std::bad_alloc&) {
    failure = {ErrorCode::out_of_memory, "out of memory"};
    errors.run([] { throw; });
  }
  errors.run([&] { port.complete(queue.rank, Completion::remote, "flush"); });
  if (!parts_.health.is_usable()) {
    errors.run([&] { parts_.health.check_usable(); }); // which ends all use of the buffers
  } else if (std::ranges::any_of(chosen, [](const Held& held) {
               return held.transfer.is_atomic() && held.transfer.has_result();
             })) {
    errors.run([&] { exchange(queue.rank, 0, cell::notices); });
  }
  bool is_issued = true;
  for (auto held = chosen.begin(); held != chosen.end(); ++held) {
    is_issued = is_issued && held != unissued;
    let_go(*held, port.worker(), is_issued || !failure ? nullptr : &*failure);
  }
  errors.rethrow();
}

void WindowCheck::let_go(Held& held, transport::Worker& worker,
                         const transport::Failure* failure) noexcept {
  checker_.copied_bytes -= held.copied_bytes();
  checker_.watchpoints -= held.has_watchpoint() ? 1 : 0;
  if (held.transfer.tracker != nullptr) {
    const std::scoped_lock lock{worker.lock};
    held.transfer.tracker->settle(failure);
  }
}

void WindowCheck::cancel() noexcept {
  const Checker::Turn turn{checker_};
  const transport::Failure failure{ErrorCode::revoked, "was given up"};
  // The queues stay, since this may have come from a wait within a visit to one.
  for (auto& [key, queue] : queues_) {
    for (Held& held : std::exchange(queue.held, {})) {
      let_go(held, queue.port.worker(), &failure);
    }
  }
}

bool WindowCheck::release_writes(bool at_once) noexcept {
  bool has_more = false;
  const auto is_due = [&](Queue& queue, const Held& oldest) {
    const std::chrono::nanoseconds age{checker_.now().time - oldest.access.issued.time};
    if (at_once || age > longest_hold || age < first_asking) {
      return at_once || age > longest_hold;
    }
    const std::optional<Ruling> ruling = referee_.ask(queue.rank, {});
    return !ruling ||
           std::exchange(queue.hunger, ruling->hunger).value_or(ruling->hunger) != ruling->hunger;
  };
  attempt([&] {
    for_each_queue(nullptr, any_rank, [&](Queue& queue) {
      if (const auto oldest = std::ranges::find_if(queue.held, &Held::writes);
          oldest != queue.held.end() && is_due(queue, *oldest)) {
        carry_out(queue, &Held::writes, Cause::checker);
      }
      has_more = has_more || std::ranges::any_of(queue.held, &Held::writes);
    });
  });
  return has_more;
}

void WindowCheck::exchange(int rank, unsigned releases, unsigned acquires, bool spins) {
  const std::optional<Ruling> ruling = referee_.ask(
      rank, {releases, acquires, spins, releases != 0 ? checker_.release() : VectorClock{}});
  ruling ? checker_.acquire(ruling->acquired) : checker_.notice();
}

} // namespace farside::check
