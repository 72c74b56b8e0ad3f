// The choice of path, and the batched one.

#include "window/port.hpp"
#include "window/window_state.hpp"

#include <algorithm>
#include <cstring>

namespace farside::detail {
namespace {

using transport::Stream;
using transport::wire::Command;
using transport::wire::Verb;

/// A batch is not worth splitting a block for less than this.
constexpr std::size_t least_piece = 1024;

Verb verb_of(Action action) noexcept {
  switch (action) {
  case Action::put: return Verb::put;
  case Action::get: return Verb::get;
  case Action::accumulate: return Verb::accumulate;
  case Action::get_accumulate: return Verb::get_accumulate;
  default: return Verb::compare_swap;
  }
}

/// Turns a transfer into commands, as many bytes at a time as the open batch takes.
class Encoder {
public:
  Encoder(Stream& stream, std::uint64_t window, const Transfer& transfer)
      : stream_{stream}, window_{window}, transfer_{transfer},
        target_{transfer.target_layout, transfer.bytes}, source_{transfer.source_layout,
                                                                 transfer.bytes} {
    if (transfer.result_layout != nullptr) {
      scatter_ = std::allocate_shared<transport::Scatter>(
          std::pmr::polymorphic_allocator<>{&stream.lane().pool()}, *transfer.result_layout,
          transfer.result);
    }
  }

  [[nodiscard]] bool is_done() const noexcept { return target_.remaining() == 0; }

  void add_command() {
    const std::size_t done = transfer_.bytes - target_.remaining();
    const bool swaps = transfer_.action == Action::compare_swap;
    const std::size_t room =
        stream_.make_room(swaps ? 2 * transfer_.bytes : std::min(target_.remaining(), least_piece),
                          transfer_.has_source(), transfer_.has_result());
    Run run = target_.next(room & ~(transfer_.element() - 1));
    run.offset += transfer_.offset;

    std::byte* payload =
        stream_.append(window_,
                       {verb_of(transfer_.action), transfer_.type, transfer_.op,
                        transfer_.confirmed ? Command::confirmed : std::uint8_t{0}},
                       run);
    if (swaps) {
      payload = std::copy_n(transfer_.expected, transfer_.bytes, payload);
    }
    if (transfer_.has_source()) {
      source_.pack(transfer_.source, payload, run.bytes());
    }
    if (transfer_.has_result()) {
      stream_.expect({.to = scatter_ ? nullptr : transfer_.result + done,
                      .scatter = scatter_,
                      .tracker = transfer_.tracker,
                      .bytes = run.bytes()});
    } else if (transfer_.confirmed) {
      stream_.expect({.tracker = transfer_.tracker});
    }
  }

private:
  Stream& stream_;
  std::uint64_t window_;
  const Transfer& transfer_;
  Cursor target_;
  Cursor source_;
  std::shared_ptr<transport::Scatter> scatter_;
};

/// One element of at most 8 bytes, whose reply no request waits for. It needs no Encoder.
bool is_small(const Transfer& transfer) noexcept {
  return transfer.bytes <= 8 && transfer.is_contiguous() &&
         (transfer.has_result() ? transfer.tracker == nullptr
                                : transfer.has_source() && !transfer.confirmed) &&
         (!transfer.is_atomic() || transfer.bytes == transfer.element());
}

void append_small(Stream& stream, std::uint64_t window, const Transfer& transfer) {
  const auto bytes = static_cast<std::uint8_t>(transfer.bytes);
  if (!transfer.has_result()) {
    stream.append_word(window,
                       transfer.is_atomic() ? transport::WordKind{Verb::accumulate_words,
                                                                  transfer.type, transfer.op, bytes}
                                            : transport::put_kind(bytes),
                       static_cast<std::uint64_t>(transfer.offset), transfer.source);
    return;
  }
  stream.make_room(2 * transfer.bytes, true, true);
  std::byte* payload = stream.append(window, {verb_of(transfer.action), transfer.type, transfer.op},
                                     {transfer.offset, bytes});
  if (transfer.action == Action::compare_swap) {
    payload = std::copy_n(transfer.expected, bytes, payload);
  }
  if (transfer.has_source()) {
    std::copy_n(transfer.source, bytes, payload);
  }
  stream.expect({.to = transfer.result, .bytes = bytes});
}

} // namespace

void Port::issue(const Operation& operation, transport::Tracker* tracker, Completion completion) {
  window_.check_usable();
  Transfer transfer = check(window_, operation);
  transfer.tracker = tracker;
  transfer.confirmed = tracker != nullptr && completion == Completion::remote;
  const int rank = transfer.rank;
  window_.check_alive(rank, "an operation");

  if (transfer.bytes != 0) {
    // Read before the gates, so that one which closes after them makes the pass stale.
    const std::uint64_t pass = window_.gate_epoch();
    const Segment* const segment = window_.segments().find(rank);
    const bool mapped = segment != nullptr && segment->mapped;
    const bool by_nic = transfer.is_atomic() && window_.segments().nic;
    if (!mapped && !by_nic && !operation.signal && try_small(transfer, pass)) {
      return;
    }
    if (window_.locks().is_gating()) [[unlikely]] {
      if (!operation.signal && window_.locks().try_hold(*this, transfer)) {
        return;
      }
      window_.locks().before_access(rank);
    }
    if (by_nic) {
      nic_atomic(transfer);
    } else if (!mapped) {
      dispatch(transfer, pass, operation.signal.has_value());
    } else if (window_.segments().flavor != Flavor::dynamic) {
      apply_directly(transfer, segment->memory.data(), segment->atomics);
      window_.count_direct(transfer.bytes);
    } else if (!try_own_region(transfer)) {
      // Our own server knows how to step over gaps and how to refuse. Waiting for it keeps the
      // order with later direct operations.
      Guard guard{worker_.lock};
      Target& self = target(rank);
      batch(guard, self, transfer);
      await(guard, self, self.stream->mark(), Completion::remote, "an operation");
    }
  }
  if (operation.signal) {
    signal(rank, *operation.signal);
  }
}

bool Port::try_word(transport::WordKind kind, const void* value, Address to) noexcept {
  const auto step = [&] { return extend(find_dirty(to.rank), kind, value, to); };
  if (worker_.lock.as_favorite(step)) {
    return true;
  }
  const std::scoped_lock lock{worker_.lock};
  const bool done = step();
  if (done) {
    worker_.lock.note_step();
  }
  return done;
}

bool Port::try_small(const Transfer& transfer, std::uint64_t pass) {
  if (!is_small(transfer)) {
    return false;
  }
  const std::scoped_lock lock{worker_.lock};
  Target& to = target(transfer.rank);
  Stream& stream = *to.stream;
  if (to.pass != pass || stream.failure() != nullptr || stream.is_full() ||
      prefers_native(to, transfer, false)) {
    return false;
  }
  soil(to);
  append_small(stream, window_.id(), transfer);
  tally(*to.batched, transfer.bytes);
  if (stream.route().head != nullptr) {
    window_.engine().hand_over(worker_);
  }
  return true;
}

bool Port::try_own_region(const Transfer& transfer) {
  const Layout* const layout = transfer.target_layout;
  const std::int64_t low = transfer.offset + (layout != nullptr ? layout->lower_bound() : 0);
  const std::size_t span =
      layout != nullptr ? static_cast<std::size_t>(layout->upper_bound() - layout->lower_bound())
                        : transfer.bytes;
  const std::scoped_lock lock{window_.engine().first_worker().lock}; // holds off a detach
  std::byte* const lowest = window_.service().locate(static_cast<std::uint64_t>(low), span);
  if (lowest != nullptr) {
    apply_directly(transfer, displaced(lowest, -low), window_.own().atomics);
    window_.count_direct(transfer.bytes);
  }
  return lowest != nullptr;
}

void Port::dispatch(const Transfer& transfer, std::uint64_t pass, bool signalled) {
  Guard guard{worker_.lock};
  Target& to = target(transfer.rank);
  if (prefers_native(to, transfer, signalled) && try_native(guard, to, transfer)) {
    return;
  }
  await_order(guard, to, false);
  batch(guard, to, transfer);
  if (!to.after || to.stream->natives().retired() >= to.after->natives) {
    to.pass = pass;
  }
  if (to.stream->route().head != nullptr) {
    window_.engine().hand_over(worker_);
  }
}

void Port::batch(Guard& guard, Target& target, const Transfer& transfer) {
  Stream& stream = *target.stream;
  const auto make_way = [&] {
    await(guard, target, "an operation", [&] { return !stream.is_full(); });
    soil(target);
  };
  if (is_small(transfer)) {
    make_way();
    append_small(stream, window_.id(), transfer);
  } else if (transfer.has_source() || transfer.has_result()) {
    Encoder encoder{stream, window_.id(), transfer};
    try {
      while (!encoder.is_done()) {
        make_way();
        encoder.add_command();
      }
    } catch (...) {
      if (!guard) {
        guard.lock(); // for the encoder's share of the lane's pool
      }
      throw;
    }
  }
  tally(*target.batched, transfer.bytes);
}

void Port::signal(int rank, const Signal& signal) {
  if (window_.locks().is_gating()) [[unlikely]] {
    window_.locks().force_deferred(rank);
  }
  if (const Segment* segment = window_.segments().find(rank);
      segment != nullptr && segment->mapped) {
    window_.engine().show_order_with_server();
    transport::apply_signal(segment->signals[signal.slot], signal.op == SignalOp::add,
                            signal.value);
    return;
  }
  Guard guard{worker_.lock};
  Target& to = target(rank);
  Stream& stream = *to.stream;
  const std::uint64_t natives = stream.natives().posted();
  await(guard, to, "signal",
        [&] { return stream.natives().retired() >= natives && !stream.is_full(); });
  soil(to);
  stream.append_signal(window_.id(), signal);
  stream.send();
  sync::see_off(window_.engine(), worker_, stream, std::move(guard));
}

transport::Answer Port::ask(int rank, const transport::wire::Call& call, const char* name,
                            std::span<const Transfer> riders, const transport::wire::Call* last) {
  Guard guard{worker_.lock};
  Target& to = target(rank);
  Stream& stream = *to.stream;
  if (!riders.empty()) {
    await_order(guard, to, false);
  }
  await(guard, to, name, [&] { return !stream.is_full(); });
  transport::Answer answer;
  stream.make_room(rider_room + 3 * rider_overhead, true, true);
  stream.append_call(window_.id(), call, &answer);
  for (const Transfer& rider : riders) {
    soil(to);
    Encoder{stream, window_.id(), rider}.add_command();
  }
  if (last != nullptr) {
    stream.append_call(window_.id(), *last, nullptr);
  }
  // Nothing else may share the batch from here on, or a refusal would skip it too.
  stream.send();
  try {
    await(guard, to, stream.mark(), Completion::local, name);
  } catch (const Error& error) {
    if (!guard) {
      guard.lock();
    }
    stream.results().cancel(window_.id(),
                            {error.code(), "was not waited for"}); // `answer` ends here
    throw;
  }
  if (answer.status == transport::wire::Status::ok) {
    for (const Transfer& rider : riders) {
      tally(*to.batched, rider.bytes);
    }
  } else if (answer.status != transport::wire::Status::declined) {
    guard.unlock();
    window_.check_usable();
    throw window_.error_from({ErrorCode::revoked, "no longer serves the window"}, rank, name);
  }
  return answer;
}

} // namespace farside::detail
