#pragma once

// The element types and operations of atomics.

#include <farside/export.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace farside {

/// The element of `minloc` and `maxloc`. On equal values the smaller index wins.
template <class Value, class Index = std::int32_t> struct ValueIndex {
  Value value;
  Index index;
  friend bool operator==(const ValueIndex&, const ValueIndex&) = default;
};

/// The values are stable, and equal to the C API's. The integers come first.
enum class ElementType : std::uint8_t {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean,
  float32,
  float64,
  long_double,
  complex_float32,
  complex_float64,
  complex_long_double,
  // ValueIndex<first, second>
  int16_int32,
  int32_int32,
  int64_int32,
  float32_int32,
  float64_int32,
  long_double_int32,
  float32_float32,
  float64_float64,
  // Fortran's kind 16. Standard C++ has no such types, so only the untyped calls take them.
  int128,
  float128, ///< IEEE binary128
  complex_float128,
};

/// The values are stable, and equal to the C API's.
enum class Op : std::uint8_t {
  sum,
  product,
  min,
  max,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  replace,
  no_op,
  minloc,
  maxloc,
};

/// An operation known at compile time, so that one that does not fit the type fails to compile.
template <Op op> using OpTag = std::integral_constant<Op, op>;

inline constexpr OpTag<Op::sum> sum;
inline constexpr OpTag<Op::product> product;
inline constexpr OpTag<Op::min> min;
inline constexpr OpTag<Op::max> max;
inline constexpr OpTag<Op::logical_and> logical_and;
inline constexpr OpTag<Op::logical_or> logical_or;
inline constexpr OpTag<Op::logical_xor> logical_xor;
inline constexpr OpTag<Op::bit_and> bit_and;
inline constexpr OpTag<Op::bit_or> bit_or;
inline constexpr OpTag<Op::bit_xor> bit_xor;
inline constexpr OpTag<Op::replace> replace;
inline constexpr OpTag<Op::no_op> no_op;
inline constexpr OpTag<Op::minloc> minloc;
inline constexpr OpTag<Op::maxloc> maxloc;

namespace detail {
inline constexpr std::size_t element_type_count = 26;
inline constexpr std::size_t op_count = 14;
/// Of up to 64 bits.
constexpr bool is_integer(ElementType type) noexcept { return type <= ElementType::uint64; }
} // namespace detail

/// The bytes of one element, padding included; 0 for a value that is no ElementType.
constexpr std::size_t size_of(ElementType type) noexcept {
  using enum ElementType;
  if (detail::is_integer(type)) {
    return std::size_t{1} << (static_cast<unsigned>(type) / 2);
  }
  switch (type) {
  case boolean: return sizeof(bool);
  case float32: return 4;
  case float64:
  case complex_float32:
  case int16_int32:
  case int32_int32:
  case float32_int32:
  case float32_float32: return 8;
  case complex_float64:
  case int64_int32:
  case float64_int32:
  case float64_float64:
  case int128:
  case float128: return 16;
  case complex_float128: return 32;
  case long_double: return sizeof(long double);
  case complex_long_double: return 2 * sizeof(long double);
  case long_double_int32: return sizeof(ValueIndex<long double>);
  default: return 0;
  }
}

/// Whether `op` is defined on `type`.
constexpr bool supports(ElementType type, Op op) noexcept {
  using enum ElementType;
  const bool whole = detail::is_integer(type) || type == int128;
  const bool real = whole || (type >= float32 && type <= long_double) || type == float128;
  switch (op) {
  case Op::sum:
  case Op::product:
    return real || (type >= complex_float32 && type <= complex_long_double) ||
           type == complex_float128;
  case Op::min:
  case Op::max: return real;
  case Op::logical_and:
  case Op::logical_or:
  case Op::logical_xor: return whole || type == boolean;
  case Op::bit_and:
  case Op::bit_or:
  case Op::bit_xor: return whole;
  case Op::replace:
  case Op::no_op: return type <= complex_float128;
  case Op::minloc:
  case Op::maxloc: return type >= int16_int32 && type <= float64_float64;
  }
  return false;
}

FARSIDE_API std::string_view name_of(ElementType type) noexcept;
FARSIDE_API std::string_view name_of(Op op) noexcept;

namespace detail {

template <class T> constexpr ElementType integer_type() noexcept {
  constexpr int log_size = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
  return static_cast<ElementType>(2 * log_size + (std::is_signed_v<T> ? 0 : 1));
}

/// One of 1, 2, 4 and 8 bytes: what a CPU swaps in one instruction.
template <class T>
concept WordSized = sizeof(T) == 1 || sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8;

template <class T> inline constexpr std::optional<ElementType> element = std::nullopt;
template <class T>
requires(
    std::is_integral_v<T>&& WordSized<T>) inline constexpr std::optional<ElementType> element<T> =
    integer_type<T>();

#define FARSIDE_ELEMENT(name, ...) \
  template <> inline constexpr std::optional<ElementType> element<__VA_ARGS__> = ElementType::name
FARSIDE_ELEMENT(uint8, std::byte);
FARSIDE_ELEMENT(boolean, bool);
FARSIDE_ELEMENT(float32, float);
FARSIDE_ELEMENT(float64, double);
FARSIDE_ELEMENT(long_double, long double);
FARSIDE_ELEMENT(complex_float32, std::complex<float>);
FARSIDE_ELEMENT(complex_float64, std::complex<double>);
FARSIDE_ELEMENT(complex_long_double, std::complex<long double>);
FARSIDE_ELEMENT(int16_int32, ValueIndex<std::int16_t>);
FARSIDE_ELEMENT(int32_int32, ValueIndex<std::int32_t>);
FARSIDE_ELEMENT(int64_int32, ValueIndex<std::int64_t>);
FARSIDE_ELEMENT(float32_int32, ValueIndex<float>);
FARSIDE_ELEMENT(float64_int32, ValueIndex<double>);
FARSIDE_ELEMENT(long_double_int32, ValueIndex<long double>);
FARSIDE_ELEMENT(float32_float32, ValueIndex<float, float>);
FARSIDE_ELEMENT(float64_float64, ValueIndex<double, double>);
#undef FARSIDE_ELEMENT

} // namespace detail

/// The ElementType that atomics use for `T`. Any other type of 1, 2, 4 or 8 bytes, such as a
/// GlobalPtr or an enum, can still be read, replaced and compared bit for bit.
template <class T, Op op = Op::replace> constexpr ElementType element_type_of() noexcept {
  if constexpr (detail::element<T>.has_value()) {
    static_assert(supports(*detail::element<T>, op),
                  "farside: this operation is not defined on the window's element type");
    return *detail::element<T>;
  } else {
    static_assert(detail::WordSized<T> && (op == Op::replace || op == Op::no_op),
                  "farside: atomics need an arithmetic, complex or ValueIndex element type; other "
                  "types of 1, 2, 4 or 8 bytes take only replace, no_op and compare_swap");
    return detail::integer_type<T>();
  }
}

} // namespace farside
