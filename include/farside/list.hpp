#pragma once

// Lists of locations: one call for single elements all over a window.

#include <farside/element.hpp>
#include <farside/export.h>
#include <farside/operation.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

namespace farside {

/// An element in a window.
struct Location {
  int rank = 0;
  std::size_t index = 0;
};

template <class T> class GlobalPtr;

namespace detail {
class SortedList;
struct Access;

/// No window reaches this far. An index that would is passed on with this bit set, so that the
/// error can show it.
inline constexpr std::uint64_t beyond_any_window = std::uint64_t{1} << 63;

constexpr std::uint64_t offset_of_index(std::uint64_t index, std::size_t element_bytes) noexcept {
  return index > (beyond_any_window - 1) / element_bytes ? index | beyond_any_window
                                                         : index * element_bytes;
}
} // namespace detail

/// A list that has been sorted by owner once, for many uses. It keeps no reference to its
/// locations, and serves any window that has them all. Copies share it, and threads may too.
class FARSIDE_API RawPreparedList {
public:
  RawPreparedList() = default;
  [[nodiscard]] std::size_t size() const noexcept;

private:
  friend struct detail::Access;
  explicit RawPreparedList(std::shared_ptr<const detail::SortedList> state) noexcept
      : state_{std::move(state)} {}
  std::shared_ptr<const detail::SortedList> state_;
};

/// The same, of elements of `T`.
template <class T> class PreparedList : public RawPreparedList {
public:
  PreparedList() = default;
  explicit PreparedList(RawPreparedList raw) noexcept : RawPreparedList{std::move(raw)} {}
};

/// Refers to a list in any of its forms, and owns nothing.
class LocationList {
public:
  enum class Form : std::uint8_t { locations, addresses, pointers, prepared };

  LocationList() = default;
  explicit(false) LocationList(std::span<const Location> list) noexcept
      : data_{list.data()}, size_{list.size()} {}
  explicit(false) LocationList(std::span<const Address> list) noexcept
      : data_{list.data()}, size_{list.size()}, form_{Form::addresses} {}
  template <class T>
  explicit(false) LocationList(std::span<const GlobalPtr<T>> list) noexcept
      : data_{list.data()}, size_{list.size()}, form_{Form::pointers} {}
  explicit(false) LocationList(const RawPreparedList& list) noexcept
      : data_{&list}, size_{list.size()}, form_{Form::prepared} {}

  [[nodiscard]] Form form() const noexcept { return form_; }
  [[nodiscard]] const void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  Form form_ = Form::locations;
};

/// One action on each element of a list. The buffers are packed, in the list's order.
struct ListOperation {
  Action action = Action::put;
  LocationList targets = {};
  /// For an atomic, the size of its type. A Location's index counts in these.
  std::size_t element_bytes = 0;
  /// Unused by get and by `Op::no_op`. The desired values of a compare-and-swap.
  std::span<const std::byte> source = {};
  std::span<std::byte> result = {};
  std::span<const std::byte> expected = {};
  /// Whether `source` and `expected` hold one element, which serves all.
  bool one_operand = false;
  ElementType type = ElementType::uint8;
  Op op = Op::replace;
};

namespace detail {

template <class List> struct Pointee {};
template <class T> struct Pointee<GlobalPtr<T>> { using Type = T; };
template <class T> struct Pointee<PreparedList<T>> { using Type = T; };
template <std::ranges::contiguous_range List>
struct Pointee<List> : Pointee<std::ranges::range_value_t<List>> {};

/// A list that knows the type of its elements, which is `ElementOf` it.
template <class List> using ElementOf = typename Pointee<List>::Type;
template <class List>
concept PointerList = requires {
  typename ElementOf<List>;
}
&&(std::ranges::contiguous_range<List> || std::derived_from<List, RawPreparedList>);

/// What the typed calls take as a list. They deduce it, so that braces still mean one Location.
template <class List, class T>
concept ListOf = (PointerList<List> && std::same_as<ElementOf<List>, T>) ||
                 (std::ranges::contiguous_range<List> &&
                  std::same_as<std::ranges::range_value_t<List>, Location>);

template <class List> LocationList refer_to(const List& list) noexcept {
  if constexpr (std::ranges::contiguous_range<List>) {
    return std::span<const std::ranges::range_value_t<List>>{list};
  } else {
    return list;
  }
}

/// The operands of a list: a value for each element, or one for all.
template <class T> struct Operands {
  explicit(false) Operands(const T& value) noexcept : values{&value, 1}, is_one{true} {}
  template <class Values>
  requires std::convertible_to<const Values&, std::span<const T>>
  explicit(false) Operands(const Values& each) noexcept : values{each} {}
  Operands(const T* first, std::size_t count) noexcept : values{first, count} {}

  std::span<const T> values;
  bool is_one = false;
};

} // namespace detail
} // namespace farside
