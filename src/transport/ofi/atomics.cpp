#include "transport/ofi/atomics.hpp"

namespace farside::transport::ofi {
namespace {

std::optional<fi_datatype> arithmetic_type(ElementType type) noexcept {
  using enum ElementType;
  switch (type) {
  case int8: return FI_INT8;
  case boolean:
  case uint8: return FI_UINT8;
  case int16: return FI_INT16;
  case uint16: return FI_UINT16;
  case int32: return FI_INT32;
  case uint32: return FI_UINT32;
  case int64: return FI_INT64;
  case uint64: return FI_UINT64;
  case float32: return FI_FLOAT;
  case float64: return FI_DOUBLE;
  case long_double: return FI_LONG_DOUBLE;
  case complex_float32: return FI_FLOAT_COMPLEX;
  case complex_float64: return FI_DOUBLE_COMPLEX;
  case complex_long_double: return FI_LONG_DOUBLE_COMPLEX;
  default: return std::nullopt;
  }
}

/// For operations that move or compare bits: as numbers, NaN differs from itself and -0 equals 0.
std::optional<fi_datatype> bit_type(ElementType type) noexcept {
  switch (size_of(type)) {
  case 1: return FI_UINT8;
  case 2: return FI_UINT16;
  case 4: return FI_UINT32;
  case 8: return FI_UINT64;
  default: return std::nullopt;
  }
}

std::optional<fi_op> operation(AtomicKind kind) noexcept {
  if (kind.form == AtomicForm::compare_swap) {
    return FI_CSWAP;
  }
  if (!supports(kind.type, kind.op)) {
    return std::nullopt;
  }
  switch (kind.op) {
  case Op::sum: return FI_SUM;
  case Op::product: return FI_PROD;
  case Op::min: return FI_MIN;
  case Op::max: return FI_MAX;
  case Op::logical_and: return FI_LAND;
  case Op::logical_or: return FI_LOR;
  case Op::logical_xor: return FI_LXOR;
  case Op::bit_and: return FI_BAND;
  case Op::bit_or: return FI_BOR;
  case Op::bit_xor: return FI_BXOR;
  case Op::replace: return FI_ATOMIC_WRITE;
  case Op::no_op:
    return kind.form == AtomicForm::fetch ? std::optional{FI_ATOMIC_READ} : std::nullopt;
  default: return std::nullopt;
  }
}

} // namespace

std::optional<FabricAtomic> translate(AtomicKind kind) noexcept {
  const std::optional<fi_op> op = operation(kind);
  if (!op) {
    return std::nullopt;
  }
  const bool on_bits = *op == FI_CSWAP || *op == FI_ATOMIC_WRITE || *op == FI_ATOMIC_READ;
  const std::optional<fi_datatype> type =
      on_bits ? bit_type(kind.type) : arithmetic_type(kind.type);
  return type ? std::optional{FabricAtomic{*type, *op}} : std::nullopt;
}

std::size_t provider_limit(fid_domain& domain, AtomicKind kind) noexcept {
  const std::optional<FabricAtomic> atomic = translate(kind);
  const std::uint64_t form = kind.form == AtomicForm::update  ? 0
                             : kind.form == AtomicForm::fetch ? FI_FETCH_ATOMIC
                                                              : FI_COMPARE_ATOMIC;
  fi_atomic_attr attributes{};
  if (!atomic || fi_query_atomic(&domain, atomic->type, atomic->op, &attributes, form) != 0 ||
      attributes.size != size_of(kind.type)) {
    return 0;
  }
  return attributes.count;
}

} // namespace farside::transport::ofi
