#include "window/native/words.hpp"

#include <cstring>

namespace farside::detail {
namespace {

using transport::AtomicForm;
using transport::AtomicKind;
using Flight = transport::Natives::Flight;

transport::RemoteMemory in_control(const Line& line, std::size_t offset) {
  return line.at(*line.target.control_key, offset);
}

const std::byte* keep_word(Flight& flight, const std::uint64_t& word) noexcept {
  return flight.keep(reinterpret_cast<const std::byte*>(&word), sizeof word);
}

/// As with a post, a failure counts as the loss of the rank.
bool has_keys(const Line& line) try {
  return persist([&] { return line.has_keys(); });
} catch (const Error& error) {
  if (error.code() == ErrorCode::revoked) {
    throw;
  }
  line.stream().peer().lose(text("cannot be reached: ", error.what()));
  line.stream().check_health();
  return false;
} catch (const std::bad_alloc&) {
  line.stream().peer().lose("is cut off"); // short enough to need no memory
  line.stream().check_health();
  return false;
}

void post_word(Targets& targets, Targets::Guard& guard, const WordOp& op, std::uint64_t* found,
               transport::Tracker* tracker) {
  const Line line{targets, guard, *persist([&] { return &targets.by_card(op.rank); })};
  const AtomicKind kind{op.expected ? AtomicForm::compare_swap : AtomicForm::fetch,
                        ElementType::uint64, op.expected ? Op::replace : Op::sum};
  if (!has_keys(line)) {
    return;
  }
  line.try_post(tracker, [&](Flight& flight) {
    const std::uint64_t expected = op.expected.value_or(0);
    std::memcpy(flight.expected.data(), &expected, sizeof expected);
    flight.fetch_to = found;
    // Other words of the same step may have changed already. The callers can undo those when a
    // rank is lost, so a post that fails counts as that, as it does for a batch.
    try {
      return persist([&] {
        return line.channel().atomic(
            in_control(line, offsetof(Control, card) + op.word), kind,
            {1, keep_word(flight, op.operand), flight.expected.data(), flight.fetched.data()},
            flight);
      });
    } catch (const std::exception& error) {
      fail(ErrorCode::peer_failed, error.what());
    }
  });
}

} // namespace

void exchange(Targets& targets, std::span<WordOp> ops, const char* call) {
  Targets::Guard guard{targets.worker().lock};
  std::size_t posted = 0;
  try {
    for (; posted < ops.size(); ++posted) {
      post_word(targets, guard, ops[posted], &ops[posted].found, nullptr);
    }
    for (WordOp& op : ops) {
      Target& target = targets.by_card(op.rank);
      op.lost = !targets.try_await(guard, target, call, [&, last = target.posted] {
        return target.stream->natives().retired() >= last;
      });
    }
  } catch (...) {
    for (const WordOp& op : ops.first(posted)) {
      targets.by_card(op.rank).stream->natives().forget(op.found);
    }
    throw;
  }
}

void send(Targets& targets, const WordOp& op, transport::Tracker* tracker) {
  Targets::Guard guard{targets.worker().lock};
  post_word(targets, guard, op, nullptr, tracker);
}

void send_signal(const Line& line, const Signal& signal) {
  Targets& targets = line.targets;
  Target& target = line.target;
  transport::Natives& natives = line.natives();
  line.need_keys();
  const transport::Mark before = target.issued;
  targets.await(line.guard, target, {.batches = before.batches, .results = before.results},
                Completion::remote, "signal");

  const bool adds = signal.op == SignalOp::add;
  const Segment& own = *targets.segments().find(targets.courier().roster().rank);
  const void* const kin = adds ? &own.signals[signal.slot] : nullptr;
  const auto is_clear = [&] { return natives.is_clear(before.natives, kin); };
  // A lone signal waits here for its data, and so leaves soonest. While the last is still on its
  // way we are in a run, and a later poll sends this one, provided that there will be one.
  const bool held = natives.retired() < target.last_signal && !is_clear() &&
                    targets.engine().hand_over(targets.worker());
  if (!held) {
    targets.await(line.guard, target, "signal", is_clear);
  }

  const AtomicKind kind{AtomicForm::update, ElementType::uint64, adds ? Op::sum : Op::replace};
  line.post(Purpose::copied, nullptr, [&](Flight& flight) {
    const transport::RemoteMemory slot =
        in_control(line, sizeof(Control) + signal.slot * sizeof signal.value);
    const std::byte* const operand = keep_word(flight, signal.value);
    flight.kin = kin;
    if (!held) {
      return line.channel().atomic(slot, kind, {1, operand, nullptr, nullptr}, flight);
    }
    line.stream().lane().list_holding(natives);
    targets.engine().hand_over(targets.worker()); // the thread may have gone back to sleep
    return natives.hold(flight, slot, kind, operand);
  });
  target.last_signal = target.posted;
  ++targets.worker().stats.network_atomic.operations;
  targets.worker().stats.network_atomic.bytes += sizeof signal.value;
}

} // namespace farside::detail
