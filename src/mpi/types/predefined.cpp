#include "mpi/types/predefined.hpp"

#include "mpi/failure.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

namespace farside::mpi {
namespace {

using enum ElementType;

bool is_among(MPI_Datatype type, std::initializer_list<MPI_Datatype> types) {
  return std::find(types.begin(), types.end(), type) != types.end();
}

/// The one of `types` that has `size` bytes, or else an element without arithmetic.
Element sized(std::size_t size, std::initializer_list<ElementType> types) {
  for (const ElementType type : types) {
    if (size_of(type) == size) {
      return {type};
    }
  }
  for (const ElementType type :
       {uint8, uint16, uint32, uint64, complex_float64, complex_long_double}) {
    if (size_of(type) == size) {
      return {.type = type, .arithmetic = false};
    }
  }
  refuse(MPI_ERR_TYPE, "a predefined datatype of ", size, " bytes is unknown to farside");
}

Element signed_integer(std::size_t size) {
  return sized(size, {int8, int16, int32, int64, int128});
}
Element real(std::size_t size) { return sized(size, {float32, float64, float128}); }
Element complex(std::size_t size) {
  return sized(size, {complex_float32, complex_float64, complex_float128});
}

bool is_signed_integer(MPI_Datatype type) {
#ifdef MPI_INTEGER16
  if (type == MPI_INTEGER16) {
    return true;
  }
#endif
#ifdef MPI_LOGICAL8
  if (is_among(type, {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8})) {
    return true;
  }
#endif
  return (type == MPI_CHAR && std::is_signed_v<char>) ||
         is_among(type, {MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
                         MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT,
                         MPI_WCHAR, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4,
                         MPI_INTEGER8, MPI_LOGICAL});
}

template <class Value> Layout pair_data() {
  return Layout::indexed(
      {{0, sizeof(Value)}, {offsetof(ValueIndex<Value>, index), sizeof(std::int32_t)}});
}

} // namespace

Element element_of(MPI_Datatype type, std::size_t size) {
  if (is_signed_integer(type)) {
    return signed_integer(size);
  }
  if (is_among(type, {MPI_BYTE, MPI_PACKED, MPI_CHAR, MPI_CHARACTER, MPI_UNSIGNED_CHAR,
                      MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
                      MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T})) {
    return sized(size, {uint8, uint16, uint32, uint64});
  }
  if (is_among(type, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4, MPI_REAL8,
                      MPI_REAL16})) {
    return real(size);
  }
  if (is_among(type, {MPI_C_FLOAT_COMPLEX, MPI_C_COMPLEX, MPI_C_DOUBLE_COMPLEX,
                      MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX,
                      MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32})) {
    return complex(size);
  }
  if (is_among(type, {MPI_2REAL, MPI_2DOUBLE_PRECISION})) {
    return sized(size, {float32_float32, float64_float64});
  }
  if (is_among(type, {MPI_2INT, MPI_2INTEGER})) {
    return sized(size, {int32_int32});
  }
  const std::initializer_list<std::pair<MPI_Datatype, ElementType>> others{
      {MPI_C_BOOL, boolean},
      {MPI_CXX_BOOL, boolean},
      {MPI_LONG_DOUBLE, long_double},
      {MPI_C_LONG_DOUBLE_COMPLEX, complex_long_double},
      {MPI_CXX_LONG_DOUBLE_COMPLEX, complex_long_double},
      {MPI_SHORT_INT, int16_int32},
      {MPI_LONG_INT, int64_int32},
      {MPI_FLOAT_INT, float32_int32},
      {MPI_DOUBLE_INT, float64_int32},
      {MPI_LONG_DOUBLE_INT, long_double_int32}};
  for (const auto& [handle, element] : others) {
    if (handle == type) {
      return {element};
    }
  }
  return sized(size, {});
}

Element fortran_element(int combiner, int precision, std::size_t size) {
  if (combiner == MPI_COMBINER_F90_INTEGER) {
    return signed_integer(size);
  }
  // Extended and quadruple precision have one size, so only the digits tell them apart.
  const bool extended = precision <= std::numeric_limits<long double>::digits10;
  if (combiner == MPI_COMBINER_F90_REAL) {
    return extended && size == size_of(long_double) ? Element{long_double} : real(size);
  }
  return extended && size == size_of(complex_long_double) ? Element{complex_long_double}
                                                          : complex(size);
}

Layout data_of(ElementType type) {
  switch (type) {
  case int16_int32: return pair_data<std::int16_t>();
  case int64_int32: return pair_data<std::int64_t>();
  case float64_int32: return pair_data<double>();
  case long_double_int32: return pair_data<long double>();
  default: return Layout::contiguous(size_of(type));
  }
}

constinit HandleMap<MPI_Op, const Op> known_ops;

std::optional<Op> learn_op(MPI_Op op) {
  static const std::array<std::pair<MPI_Op, Op>, detail::op_count> ops{{{MPI_SUM, Op::sum},
                                                                        {MPI_PROD, Op::product},
                                                                        {MPI_MIN, Op::min},
                                                                        {MPI_MAX, Op::max},
                                                                        {MPI_LAND, Op::logical_and},
                                                                        {MPI_LOR, Op::logical_or},
                                                                        {MPI_LXOR, Op::logical_xor},
                                                                        {MPI_BAND, Op::bit_and},
                                                                        {MPI_BOR, Op::bit_or},
                                                                        {MPI_BXOR, Op::bit_xor},
                                                                        {MPI_REPLACE, Op::replace},
                                                                        {MPI_NO_OP, Op::no_op},
                                                                        {MPI_MINLOC, Op::minloc},
                                                                        {MPI_MAXLOC, Op::maxloc}}};
  for (const auto& [handle, known] : ops) {
    if (handle == op) {
      known_ops.insert_once(handle, &known);
      return known;
    }
  }
  return std::nullopt;
}

} // namespace farside::mpi
