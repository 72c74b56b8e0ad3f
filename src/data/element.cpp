#include <farside/element.hpp>

#include <array>

namespace farside {
namespace {

template <class Enum, std::size_t count>
std::string_view look_up(const std::array<const char*, count>& names, Enum value) noexcept {
  const auto index = static_cast<std::size_t>(value);
  return index < count ? names[index] : "unknown";
}

} // namespace

std::string_view name_of(ElementType type) noexcept {
  // clang-format off
  static constexpr std::array names{
      "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "boolean",
      "float32", "float64", "long_double",
      "complex_float32", "complex_float64", "complex_long_double",
      "int16_int32", "int32_int32", "int64_int32", "float32_int32", "float64_int32",
      "long_double_int32", "float32_float32", "float64_float64",
      "int128", "float128", "complex_float128"};
  // clang-format on
  static_assert(names.size() == detail::element_type_count);
  return look_up(names, type);
}

std::string_view name_of(Op op) noexcept {
  static constexpr std::array names{"sum",        "product",     "min",     "max",    "logical_and",
                                    "logical_or", "logical_xor", "bit_and", "bit_or", "bit_xor",
                                    "replace",    "no_op",       "minloc",  "maxloc"};
  static_assert(names.size() == detail::op_count);
  return look_up(names, op);
}

} // namespace farside
