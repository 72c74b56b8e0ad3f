#pragma once

// What MPI's predefined datatypes and operations are to farside.

#include "mpi/handle_map.hpp"

#include <farside/element.hpp>
#include <farside/layout.hpp>

#include <mpi.h>

#include <cstddef>
#include <optional>

namespace farside::mpi {

/// What accumulates make of a predefined datatype.
struct Element {
  ElementType type = ElementType::uint8;
  /// False for a type that farside has no arithmetic for, which can still be read and replaced.
  /// `type` is then any of the same size.
  bool arithmetic = true;

  friend bool operator==(const Element&, const Element&) = default;
};

/// The element of a named type, or of one from MPI_Type_create_f90_*, with `size` bytes of data.
Element element_of(MPI_Datatype type, std::size_t size);
Element fortran_element(int combiner, int precision, std::size_t size);

/// The bytes of one `type` that hold data: all of them, but for the padding in a pair.
Layout data_of(ElementType type);

extern HandleMap<MPI_Op, const Op> known_ops;
std::optional<Op> learn_op(MPI_Op op);

/// Empty for an operation that is not predefined.
inline std::optional<Op> op_of(MPI_Op op) {
  const Op* known = known_ops.peek(op);
  return known != nullptr ? *known : learn_op(op);
}

} // namespace farside::mpi
