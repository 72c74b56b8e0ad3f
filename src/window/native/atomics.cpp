#include "window/native/atomics.hpp"

#include "window/native/pieces.hpp"

#include <algorithm>

namespace farside::detail {

using transport::AtomicForm;
using transport::AtomicKind;

AtomicKind card_kind(AtomicForm form, ElementType type, Op op) noexcept {
  const bool on_bits = op == Op::replace || op == Op::no_op;
  return {form,
          on_bits && size_of(type) == 8   ? ElementType::uint64
          : on_bits && size_of(type) == 4 ? ElementType::uint32
                                          : type,
          op};
}

AtomicKind card_kind(const Transfer& transfer) noexcept {
  return card_kind(transfer.action == Action::compare_swap ? AtomicForm::compare_swap
                   : transfer.has_result()                 ? AtomicForm::fetch
                                                           : AtomicForm::update,
                   transfer.type, transfer.op);
}

bool card_can_apply(const transport::Backend& network, const Transfer& transfer) {
  return is_aligned(transfer) && network.atomic_limit(card_kind(transfer)) != 0;
}

void start_atomics(const Line& line, const Destination& destination, const Transfer& transfer,
                   Purpose purpose) {
  const AtomicKind kind = card_kind(transfer);
  const std::size_t element = transfer.element();
  const std::size_t most =
      transfer.bytes == element
          ? element
          : line.targets.engine().backend(transport::Via::network)->atomic_limit(kind) * element;
  std::size_t done = 0;
  for (Cursor cursor{transfer.target_layout, transfer.bytes}; cursor.remaining() != 0;) {
    const Run run = cursor.next(std::min<std::size_t>(most, cursor.peek().length));
    const auto place = destination.at(static_cast<std::uint64_t>(transfer.offset + run.offset));
    line.post(purpose, transfer.tracker, [&](transport::Natives::Flight& flight) {
      if (kind.form == AtomicForm::compare_swap) {
        std::copy_n(transfer.expected, element, flight.expected.begin());
      }
      return line.channel().atomic(
          place.memory, kind,
          {run.length / element,
           transfer.has_source() ? flight.keep(transfer.source + done, run.length) : nullptr,
           flight.expected.data(), transfer.has_result() ? transfer.result + done : nullptr},
          flight);
    });
    done += run.length;
  }
}

} // namespace farside::detail
