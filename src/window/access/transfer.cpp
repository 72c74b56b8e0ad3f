#include "window/access/transfer.hpp"

#include "data/cursor.hpp"

#include <array>
#include <cstring>
#include <limits>

namespace farside::detail {
namespace {

constexpr std::int64_t highest_offset = std::numeric_limits<std::int64_t>::max();

template <class... Parts>
[[noreturn, gnu::cold]] void reject(ErrorCode code, const Health& window,
                                    const Operation& operation, const Parts&... parts) {
  fail(code, call_of(operation), " on ", window.title(), ": ", parts...);
}

void check_range(const Health& window, const Segments& segments, const Operation& operation) {
  const Layout* layout = operation.target_layout;
  const std::uint64_t size = segments.limit(operation.target.rank);
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  const std::uint64_t offset = operation.target.offset;
  if (offset > highest_offset ||
      __builtin_add_overflow(offset, layout != nullptr ? layout->lower_bound() : 0, &low) ||
      (layout != nullptr ? __builtin_add_overflow(offset, layout->upper_bound(), &high)
                         : __builtin_add_overflow(offset, operation.bytes, &high)) ||
      high > size) [[unlikely]] {
    const std::string remark = layout != nullptr
                                   ? text(", laid out from byte ", layout->lower_bound(), " to ",
                                          layout->upper_bound(), " around it,")
                                   : "";
    reject(ErrorCode::out_of_range, window, operation,
           window.vocabulary.excess(offset, operation.bytes, size, operation.target.rank, remark));
  }
}

void check_signal_element(const Health& window, const Segments& segments,
                          const Operation& operation) {
  const Signal signal = operation.signal.value_or(Signal{});
  if (const std::uint64_t size = segments.limit(operation.target.rank); !fits(signal, 0, size)) {
    reject(ErrorCode::out_of_range, window, operation, "its signal's offset ",
           signal.offset.value_or(0), " is no multiple of 8 within the ", size, " bytes of rank ",
           operation.target.rank);
  }
  check_elements(window, segments,
                 {.action = Action::accumulate,
                  .bytes = sizeof signal.value,
                  .type = ElementType::uint64,
                  .op = signal.op == SignalOp::add ? Op::sum : Op::replace});
}

/// Returns the offset at which a layout that is only one block starts, and drops that layout.
std::int64_t simplify(const Health& window, const Operation& operation, const Layout*& layout,
                      const char* side) {
  if (layout == nullptr) {
    return 0;
  }
  if (layout->size() != operation.bytes) {
    reject(ErrorCode::invalid_argument, window, operation, "the ", side, "'s layout has ",
           layout->size(), " bytes, but the operation moves ", operation.bytes);
  }
  return layout->is_contiguous() ? std::exchange(layout, nullptr)->lower_bound() : 0;
}

/// Stages sides that have a layout through the stack, since the atomics want packed operands.
void update_in_pieces(const Transfer& transfer, std::byte* base,
                      const AtomicDomain& atomics) noexcept {
  alignas(64) std::array<std::byte, 4096> operands;
  alignas(64) std::array<std::byte, 4096> results;
  const bool stages = transfer.source_layout != nullptr || transfer.result_layout != nullptr;
  Cursor target{transfer.target_layout, transfer.bytes};
  Cursor source{transfer.source_layout, transfer.bytes};
  Cursor result{transfer.result_layout, transfer.bytes};
  for (std::size_t done = 0; done < transfer.bytes;) {
    Run run = target.next(stages ? operands.size() : transfer.bytes);
    run.offset += transfer.offset;
    const std::byte* from = transfer.source == nullptr ? nullptr : transfer.source + done;
    std::byte* to = transfer.result == nullptr ? nullptr : transfer.result + done;
    if (transfer.source_layout != nullptr) {
      source.pack(transfer.source, operands.data(), run.bytes());
      from = operands.data();
    }
    atomics.update(displaced(base, run.offset), run, transfer.type, transfer.op, from,
                   transfer.result_layout != nullptr ? results.data() : to);
    if (transfer.result_layout != nullptr) {
      result.unpack(results.data(), transfer.result, run.bytes());
    }
    done += run.bytes();
  }
}

} // namespace

const char* name_of(Action action) noexcept {
  switch (action) {
  case Action::put: return "put";
  case Action::get: return "get";
  case Action::accumulate: return "accumulate";
  case Action::get_accumulate: return "get_accumulate";
  case Action::compare_swap: return "compare_swap";
  }
  return "an unknown action";
}

const char* call_of(const Operation& operation) noexcept {
  if (operation.action == Action::get_accumulate && operation.bytes == size_of(operation.type)) {
    return operation.op == Op::no_op     ? "load or get_accumulate"
           : operation.op == Op::replace ? "swap or get_accumulate"
                                         : "fetch or get_accumulate";
  }
  return operation.signal && operation.bytes == 0 ? "signal" : name_of(operation.action);
}

void check_elements(const Health& window, const Segments& segments, const Operation& operation) {
  const bool swaps = operation.action == Action::compare_swap;
  const Op op = swaps ? Op::replace : operation.op;
  const std::size_t size = size_of(operation.type);
  if (!supports(operation.type, op)) {
    reject(ErrorCode::invalid_argument, window, operation, name_of(op), " is not defined on ",
           name_of(operation.type));
  }
  if (swaps && (size > 8 || operation.bytes != size || operation.expected == nullptr)) {
    reject(ErrorCode::invalid_argument, window, operation,
           "it takes an expected value and one element of at most 8 bytes, not ", operation.bytes,
           " bytes of ", name_of(operation.type));
  }
  if ((operation.bytes & (size - 1)) != 0 ||
      (operation.target_layout != nullptr &&
       !holds_whole_elements(*operation.target_layout, size))) {
    reject(ErrorCode::invalid_argument, window, operation, "the target's blocks, ", operation.bytes,
           " bytes in all, do not hold whole elements of ", name_of(operation.type));
  }
  if (const NicAtomics& nic = segments.declared;
      segments.card.atomicity == Atomicity::declared &&
      !(nic.types[static_cast<std::size_t>(operation.type)] &&
        (swaps ? nic.compare_swap : nic.ops[static_cast<std::size_t>(op)]))) {
    reject(ErrorCode::unsupported, window, operation, "the window uses the NIC's atomics, and ",
           swaps ? "compare_swap" : name_of(op), " on ", name_of(operation.type),
           " is not among those declared in WindowOptions::nic_atomics");
  }
}

void check_signal_slot(std::size_t slot, std::size_t slots, const Health& window,
                       const char* call) {
  if (slot >= slots) {
    fail(ErrorCode::out_of_range, call, ": ", window.title(), " has no signal slot ", slot,
         ": it has ", slots, ", which WindowOptions::signals sets");
  }
}

Transfer check(const Operation& operation, const Segments& segments, const team::Roster& roster,
               const Health& window) {
  if (!roster.has(operation.target.rank)) [[unlikely]] {
    window.check_rank(operation.target.rank, call_of(operation));
  }
  Transfer transfer{operation};
  if (operation.action > Action::compare_swap) {
    reject(ErrorCode::invalid_argument, window, operation, "there is no such action");
  }
  if (transfer.is_atomic()) {
    check_elements(window, segments, operation);
  }
  if (operation.signal && operation.signal->offset) {
    check_signal_element(window, segments, operation);
  } else if (operation.signal) {
    check_signal_slot(operation.signal->slot, segments.find(roster.rank)->signals.size(), window,
                      call_of(operation));
  }
  const std::int64_t shift = simplify(window, operation, transfer.target_layout, "target");
  const auto settle = [&](bool used, auto*& buffer, const Layout*& layout, const char* side) {
    layout = used ? layout : nullptr;
    buffer = used ? displaced(buffer, simplify(window, operation, layout, side)) : nullptr;
  };
  settle(transfer.has_source(), transfer.source, transfer.source_layout, "source");
  settle(transfer.has_result(), transfer.result, transfer.result_layout, "result");
  if (operation.bytes == 0) {
    return transfer;
  }
  check_range(window, segments, operation);
  transfer.offset += shift;
  // A layout of absolute addresses may go with a null buffer.
  const auto is_null = [](const std::byte* buffer, const Layout* layout) {
    return buffer == nullptr && (layout == nullptr || layout->lower_bound() <= 0);
  };
  if ((transfer.has_source() && is_null(transfer.source, transfer.source_layout)) ||
      (transfer.has_result() && is_null(transfer.result, transfer.result_layout))) {
    reject(ErrorCode::invalid_argument, window, operation, "a buffer of ", operation.bytes,
           " bytes is a null pointer");
  }
  if (transfer.action == Action::compare_swap && !transfer.is_contiguous()) {
    reject(ErrorCode::invalid_argument, window, operation, "its one element must be contiguous");
  }
  return transfer;
}

void apply_directly(const Transfer& transfer, std::byte* base,
                    const AtomicDomain& atomics) noexcept {
  std::byte* const target = displaced(base, transfer.offset);
  switch (transfer.action) {
  case Action::put:
    has_unfenced_stores = true;
    copy_between(target, transfer.target_layout, transfer.source, transfer.source_layout,
                 transfer.bytes);
    break;
  case Action::get:
    copy_between(transfer.result, transfer.result_layout, target, transfer.target_layout,
                 transfer.bytes);
    break;
  case Action::compare_swap:
    atomics.compare_swap(target, static_cast<std::uint64_t>(transfer.offset), transfer.bytes,
                         transfer.expected, transfer.source, transfer.result);
    break;
  default:
    if (transfer.is_contiguous()) {
      atomics.update(target, {transfer.offset, transfer.bytes}, transfer.type, transfer.op,
                     transfer.source, transfer.result);
    } else {
      update_in_pieces(transfer, base, atomics);
    }
  }
}

} // namespace farside::detail
