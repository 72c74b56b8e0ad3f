#pragma once

// MPI's datatypes as layouts, flattened on first use and kept until the type is freed.

#include "mpi/handle_map.hpp"
#include "mpi/types/predefined.hpp"

#include <farside/layout.hpp>

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace farside::mpi {

/// Where the bytes of one item of a datatype lie.
struct Shape {
  Layout layout;
  std::size_t size = 0;
  std::ptrdiff_t start = 0;
  /// Whether any number of items make one block, which begins at `start`.
  bool dense = false;
};

struct Datatype {
  /// What puts and gets move.
  Shape data;
  /// What accumulates work on: `data`, and the padding of any pairs, since a pair is atomic as one.
  Shape elements;
  std::ptrdiff_t extent = 0;
  /// The one predefined type that it is made of. Empty if there are several, or none.
  std::optional<Element> element;
  bool predefined = false;
  /// A bit for each Op that works on `element`.
  std::uint32_t ops = 0;
  /// The size of a predefined integer of up to 8 bytes, else 0.
  std::size_t word = 0;
};

inline bool takes(const Datatype& type, Op op) noexcept {
  return (type.ops >> static_cast<unsigned>(op) & 1U) != 0;
}

/// The dense predefined types that have been used. They have a map to themselves so that no
/// derived type takes their slots.
extern HandleMap<MPI_Datatype, const Datatype> plain_types;

const Datatype& find_datatype(MPI_Datatype type);

/// Valid until `type` is freed. Copies of its layouts stay valid after that.
inline const Datatype& datatype_of(MPI_Datatype type) {
  const Datatype* plain = plain_types.peek(type);
  return plain != nullptr ? *plain : find_datatype(type);
}

/// When MPI ends. A later session may give the handles of types that were never freed to others.
void forget_derived_types() noexcept;

/// Decodes `type`, which is not null. In flatten.cpp.
Datatype flatten(MPI_Datatype type);

} // namespace farside::mpi
