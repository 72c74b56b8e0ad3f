#pragma once

// The program's atomics as the card's own.

#include "window/native/destination.hpp"

namespace farside::detail {

/// Moving or comparing bits is the same on all types of one size, and cards know the unsigned.
transport::AtomicKind card_kind(transport::AtomicForm form, ElementType type, Op op) noexcept;
transport::AtomicKind card_kind(const Transfer& transfer) noexcept;

/// Whether the card has that operation, and the elements lie as it needs them.
bool card_can_apply(const transport::Backend& network, const Transfer& transfer);

/// Starts one that it can apply. The caller's own buffers have no layout.
void start_atomics(const Line& line, const Destination& destination, const Transfer& transfer,
                   Purpose purpose);

} // namespace farside::detail
