#pragma once

#include <farside/export.h>
#include <farside/raw_window.hpp>
#include <farside/view.hpp>

#include <bit>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

namespace farside {

namespace detail {

// A global pointer's bits are the rank plus 1 above the offset, so that zeroed memory holds nulls.
inline constexpr int pointer_offset_bits = 42;
inline constexpr std::uint64_t pointer_offset_mask = (std::uint64_t{1} << pointer_offset_bits) - 1;
inline constexpr int pointer_ranks = (1 << (64 - pointer_offset_bits)) - 1;

[[noreturn]] FARSIDE_API void refuse_pointer(Address address);

} // namespace detail

/// An element on any rank of a window, in 8 bytes that mean the same on every rank, so it can be
/// stored in a window and swapped atomically. Like a Location, it does not say which window.
template <class T> class GlobalPtr {
public:
  using element_type = T;

  constexpr GlobalPtr() noexcept = default;
  constexpr explicit(false) GlobalPtr(std::nullptr_t) noexcept {}
  /// Throws `limit_exceeded` from rank 4,194,303 or an offset of 4 TiB.
  constexpr explicit GlobalPtr(Address address)
      : bits_{(static_cast<std::uint64_t>(address.rank) + 1) << detail::pointer_offset_bits |
              address.offset} {
    if (address.rank < 0 || address.rank >= detail::pointer_ranks ||
        address.offset > detail::pointer_offset_mask) {
      detail::refuse_pointer(address);
    }
  }

  constexpr explicit operator bool() const noexcept { return rank() != no_rank; }
  /// `no_rank` if null.
  [[nodiscard]] constexpr int rank() const noexcept {
    return static_cast<int>(bits_ >> detail::pointer_offset_bits) - 1;
  }
  [[nodiscard]] constexpr Address address() const noexcept {
    return {rank(), bits_ & detail::pointer_offset_mask};
  }

  /// The same offset on another rank: that rank's copy of a symmetric allocation.
  [[nodiscard]] constexpr GlobalPtr at(int rank) const {
    return *this ? GlobalPtr{Address{rank, address().offset}} : *this;
  }
  /// As in `node.member(&Node::next)`. An array member gives its first element.
  template <class Member, class Owner, class Self = T>
  [[nodiscard]] auto member(Member Owner::*field) const noexcept {
    Member Self::*const own = field;
    // The Itanium ABI, which GCC and Clang follow, represents it as the member's offset.
    return (cast<std::byte>() + std::bit_cast<std::ptrdiff_t>(own))
        .template cast<std::remove_all_extents_t<Member>>();
  }
  template <class U> [[nodiscard]] constexpr GlobalPtr<U> cast() const noexcept {
    return std::bit_cast<GlobalPtr<U>>(*this);
  }

  /// A plain pointer if the element lies in a segment of `window` that is mapped here, else null.
  [[nodiscard]] T* mapped(const RawWindow& window) const {
    const std::span<std::byte> segment =
        *this ? window.shared_segment(rank()) : std::span<std::byte>{};
    const std::uint64_t offset = address().offset;
    return offset + sizeof(T) <= segment.size() ? reinterpret_cast<T*>(&segment[offset]) : nullptr;
  }

  /// Arithmetic stays on the rank: an offset below 0 wraps, and is then out of range.
  template <std::integral Count> constexpr GlobalPtr& operator+=(Count count) noexcept {
    const std::uint64_t moved = bits_ + static_cast<std::uint64_t>(count) * sizeof(T);
    bits_ = (bits_ & ~detail::pointer_offset_mask) | (moved & detail::pointer_offset_mask);
    return *this;
  }
  constexpr GlobalPtr& operator-=(std::integral auto count) noexcept {
    return *this += 0 - static_cast<std::uint64_t>(count);
  }
  constexpr GlobalPtr& operator++() noexcept { return *this += 1; }
  constexpr GlobalPtr& operator--() noexcept { return *this -= 1; }
  constexpr GlobalPtr operator++(int) noexcept { return std::exchange(*this, *this + 1); }
  constexpr GlobalPtr operator--(int) noexcept { return std::exchange(*this, *this - 1); }
  friend constexpr GlobalPtr operator+(GlobalPtr p, std::integral auto n) { return p += n; }
  friend constexpr GlobalPtr operator+(std::integral auto n, GlobalPtr p) { return p += n; }
  friend constexpr GlobalPtr operator-(GlobalPtr p, std::integral auto n) { return p -= n; }
  /// Both point to one rank.
  friend constexpr std::ptrdiff_t operator-(GlobalPtr a, GlobalPtr b) noexcept {
    return static_cast<std::ptrdiff_t>(a.bits_ - b.bits_) / std::ptrdiff_t{sizeof(T)};
  }

  /// Null first, then by rank, then by offset.
  friend constexpr auto operator<=>(GlobalPtr a, GlobalPtr b) noexcept {
    return a.bits_ <=> b.bits_;
  }
  friend constexpr bool operator==(GlobalPtr, GlobalPtr) = default;

private:
  std::uint64_t bits_ = 0;
};

class PointerView;

namespace detail {

/// The operations of view.hpp, with a GlobalPtr in place of a Location. It gives the type.
template <class Raw> class Pointed : public Raw {
  template <class T> using Value = std::type_identity_t<T>;
  template <class T> using Source = Value<std::span<const T>>;
  template <class T> using Result = Value<std::span<T>>;
  using Options = const AccessOptions&;

  template <class T> struct Bytewise : Typed<T, RawView, Address> {
    explicit Bytewise(RawView view) noexcept : Typed<T, RawView, Address>{view} {}
  };
  template <class T> [[nodiscard]] Bytewise<T> as() const noexcept { return Bytewise<T>{*this}; }

public:
  /// The same window in bytes.
  [[nodiscard]] const Raw& raw() const noexcept { return *this; }

  template <class T> void put(const Value<T>& value, GlobalPtr<T> to) const {
    as<T>().put(value, to.address());
  }
  template <class T> void put(const Value<T>& value, GlobalPtr<T> to, Signal signal) const {
    as<T>().put(value, to.address(), signal);
  }
  template <class T> [[nodiscard]] T get(GlobalPtr<T> from) const {
    return as<T>().get(from.address());
  }
  template <class T, Op op> void accumulate(OpTag<op> tag, Value<T> value, GlobalPtr<T> to) const {
    as<T>().accumulate(tag, value, to.address());
  }
  template <class T, Op op> T fetch(OpTag<op> tag, Value<T> value, GlobalPtr<T> at) const {
    return as<T>().fetch(tag, value, at.address());
  }
  template <class T> [[nodiscard]] T load(GlobalPtr<T> from) const {
    return as<T>().load(from.address());
  }
  template <class T> T swap(Value<T> value, GlobalPtr<T> at) const {
    return as<T>().swap(value, at.address());
  }
  template <class T> T compare_swap(Value<T> expected, Value<T> desired, GlobalPtr<T> at) const {
    return as<T>().compare_swap(expected, desired, at.address());
  }

  template <class T> void put(Source<T> source, GlobalPtr<T> to) const {
    as<T>().put(source, to.address());
  }
  template <class T> void get(Result<T> result, GlobalPtr<T> from) const {
    as<T>().get(result, from.address());
  }
  template <class T> void put(Source<T> source, GlobalPtr<T> to, Options options) const {
    as<T>().put(source, to.address(), options);
  }
  template <class T> void get(Result<T> result, GlobalPtr<T> from, Options options) const {
    as<T>().get(result, from.address(), options);
  }
  template <class T, Op op>
  void accumulate(OpTag<op> tag, Source<T> source, GlobalPtr<T> to, Options options = {}) const {
    as<T>().accumulate(tag, source, to.address(), options);
  }
  template <class T, Op op>
  void get_accumulate(OpTag<op> tag, Source<T> source, Result<T> result, GlobalPtr<T> at,
                      Options options = {}) const {
    as<T>().get_accumulate(tag, source, result, at.address(), options);
  }

  template <class T>
  [[nodiscard]] Request put_async(Source<T> source, GlobalPtr<T> to, Options options = {}) const {
    return as<T>().put_async(source, to.address(), options);
  }
  template <class T>
  [[nodiscard]] Request get_async(Result<T> result, GlobalPtr<T> from, Options options = {}) const {
    return as<T>().get_async(result, from.address(), options);
  }
  template <class T, Op op>
  [[nodiscard]] Request accumulate_async(OpTag<op> tag, Source<T> source, GlobalPtr<T> to,
                                         Options options = {}) const {
    return as<T>().accumulate_async(tag, source, to.address(), options);
  }
  template <class T, Op op>
  [[nodiscard]] Request get_accumulate_async(OpTag<op> tag, Source<T> source, Result<T> result,
                                             GlobalPtr<T> at, Options options = {}) const {
    return as<T>().get_accumulate_async(tag, source, result, at.address(), options);
  }
  template <class T, Op op>
  [[nodiscard]] Request fetch_async(OpTag<op> tag, Value<T> value, T& result,
                                    GlobalPtr<T> at) const {
    return as<T>().fetch_async(tag, value, result, at.address());
  }
  template <class T>
  [[nodiscard]] Request compare_swap_async(Value<T> expected, Value<T> desired, T& result,
                                           GlobalPtr<T> at) const {
    return as<T>().compare_swap_async(expected, desired, result, at.address());
  }

  // Lists of global pointers, or prepared ones.

  template <PointerList List>
  [[nodiscard]] PreparedList<ElementOf<List>> prepare(const List& list) const {
    return as<ElementOf<List>>().prepare(list);
  }
  template <PointerList List> void put(Operands<ElementOf<List>> values, const List& to) const {
    as<ElementOf<List>>().put(values, to);
  }
  template <PointerList List> void get(Result<ElementOf<List>> results, const List& from) const {
    as<ElementOf<List>>().get(results, from);
  }
  template <Op op, PointerList List>
  void accumulate(OpTag<op> tag, Operands<ElementOf<List>> values, const List& to) const {
    as<ElementOf<List>>().accumulate(tag, values, to);
  }
  template <Op op, PointerList List, class T = ElementOf<List>>
  void get_accumulate(OpTag<op> tag, Value<Operands<T>> values, Result<T> results,
                      const List& at) const {
    as<T>().get_accumulate(tag, values, results, at);
  }
  template <PointerList List, class T = ElementOf<List>>
  void compare_swap(Source<T> expected, Source<T> desired, Result<T> results,
                    const List& at) const {
    as<T>().compare_swap(expected, desired, results, at);
  }

  template <PointerList List>
  [[nodiscard]] Request put_async(Operands<ElementOf<List>> values, const List& to) const {
    return as<ElementOf<List>>().put_async(values, to);
  }
  template <PointerList List>
  [[nodiscard]] Request get_async(Result<ElementOf<List>> results, const List& from) const {
    return as<ElementOf<List>>().get_async(results, from);
  }
  template <Op op, PointerList List>
  [[nodiscard]] Request accumulate_async(OpTag<op> tag, Operands<ElementOf<List>> values,
                                         const List& to) const {
    return as<ElementOf<List>>().accumulate_async(tag, values, to);
  }
  template <Op op, PointerList List, class T = ElementOf<List>>
  [[nodiscard]] Request get_accumulate_async(OpTag<op> tag, Value<Operands<T>> values,
                                             Result<T> results, const List& at) const {
    return as<T>().get_accumulate_async(tag, values, results, at);
  }
  template <PointerList List, class T = ElementOf<List>>
  [[nodiscard]] Request compare_swap_async(Source<T> expected, Source<T> desired, Result<T> results,
                                           const List& at) const {
    return as<T>().compare_swap_async(expected, desired, results, at);
  }

  // Remote functions, whose Site is a PointerSite.

  template <class T, class Function, class... Arguments>
  void call(GlobalPtr<T> at, Function /*function*/, const Arguments&... arguments) const {
    Remote<PointerView, T, Function, Arguments...>::call(*this, at.address(), arguments...);
  }
  template <class Function, class... Arguments>
  void call(int rank, Function /*function*/, const Arguments&... arguments) const {
    Remote<PointerView, void, Function, Arguments...>::call(*this, {rank, 0}, arguments...);
  }
  template <class Returned, class T, class Function, class... Arguments>
  [[nodiscard]] Request call_async(Returned& result, GlobalPtr<T> at, Function /*function*/,
                                   const Arguments&... arguments) const {
    return Remote<PointerView, T, Function, Arguments...>::ask(*this, result, at.address(),
                                                               arguments...);
  }
  template <class Returned, class Function, class... Arguments>
  [[nodiscard]] Request call_async(Returned& result, int rank, Function /*function*/,
                                   const Arguments&... arguments) const {
    return Remote<PointerView, void, Function, Arguments...>::ask(*this, result, {rank, 0},
                                                                  arguments...);
  }

protected:
  Pointed() = default;
  explicit Pointed(Raw raw) noexcept : Raw{std::move(raw)} {}
};

} // namespace detail

/// Any window's operations through one context, by GlobalPtr. See RawView.
class PointerView : public detail::Pointed<RawView> {
public:
  explicit PointerView(RawView raw) noexcept : Pointed{raw} {}
};

/// Where a function runs that was called on a Heap or a PointerView.
using PointerSite = BasicSite<PointerView>;

} // namespace farside
