#pragma once

// Recognises the usual arguments of a data call, with no lock and no call.

#include "mpi/calls/entry.hpp"
#include "mpi/types/datatype.hpp"
#include "mpi/window/window.hpp"

#include <mpi.h>

#include <cstdint>

namespace farside::mpi {

/// What a short cut needs to know.
struct Plain {
  Window* window = nullptr;
  const Datatype* type = nullptr;
  Address target;
  ElementType element = {};
  Op op = {};
};

/// True if `type` is dense and predefined, and nothing is unusual about the window or the target.
/// The general form also takes an attended window.
template <Form form = Form::short_cut>
[[gnu::always_inline]] inline bool is_plain(MPI_Win handle, MPI_Datatype type, int rank,
                                            MPI_Aint displacement, Plain& plain) noexcept {
  Window* const window = (form == Form::short_cut ? plain_windows : windows).peek(handle);
  plain.type = plain_types.peek(type);
  if (window == nullptr || plain.type == nullptr) [[unlikely]] {
    return false;
  }
  plain.window = window;
  plain.target.rank = rank;
  return window->try_offset(displacement, plain.target.offset) && window->epochs().admit(rank);
}

/// From 1 to so few that their bytes cannot overflow.
template <class Count> [[gnu::always_inline]] inline bool is_plain_count(Count count) noexcept {
  return count > 0 && static_cast<std::int64_t>(count) < std::int64_t{1} << 48;
}

/// After `is_plain`: true if `op` has been met before, and works on the type.
[[gnu::always_inline]] inline bool is_plain_op(MPI_Op op, Plain& plain) noexcept {
  const Op* const known = known_ops.peek(op);
  if (known == nullptr || !takes(*plain.type, *known)) [[unlikely]] {
    return false;
  }
  plain.op = *known;
  plain.element = plain.type->element->type; // NOLINT(*-unchecked-optional-access): it takes an Op
  return true;
}

} // namespace farside::mpi
