#pragma once

#include <farside/detail/combine.hpp>
#include <farside/element.hpp>
#include <farside/error.hpp>
#include <farside/function.hpp>
#include <farside/list.hpp>
#include <farside/raw_view.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>

namespace farside {

/// The extras of an operation on several elements. A side without a layout is contiguous, and a
/// layout of the caller's side must stay within the span that it describes.
struct AccessOptions {
  std::optional<Layout> source = std::nullopt;
  std::optional<Layout> target = std::nullopt;
  std::optional<Layout> result = std::nullopt;
  std::optional<Signal> signal = std::nullopt;
};

template <class T> class View;

namespace detail {

/// Completes `operation` from the caller's spans and options. Throws `invalid_argument`.
FARSIDE_API Operation describe_access(const DirectPort& port, Operation operation,
                                      std::span<const std::byte> source,
                                      std::span<std::byte> result, const AccessOptions& options);

/// Saturates, so that an overflow ends as a range or size error.
template <class T> constexpr std::uint64_t bytes_of(std::size_t count) noexcept {
  constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  return count > most / sizeof(T) ? most : count * sizeof(T);
}

/// The typed operations of View and Window. RawView says when each is complete.
template <class T, class Raw, class Place = Location> class Typed : public Raw {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "farside: a window's element type must be trivially copyable and not const");
  using Source = std::span<const T>;
  using Result = std::span<T>;
  using Storage = std::array<std::byte, sizeof(T)>;

public:
  using value_type = T;

  /// The same window in bytes.
  [[nodiscard]] const Raw& raw() const noexcept { return *this; }

  // One element. Values are copied in the call, and a call that returns one waits for it.

  [[gnu::always_inline]] void put(const T& value, Place to) const {
    const Address at = address(to);
    if (!put_direct(*this->port_, at.rank, at.offset, &value, sizeof(T))) [[unlikely]] {
      put_copy(value, at);
    }
  }
  void put(const T& value, Place to, Signal signal) const {
    Raw::issue({.target = address(to), .bytes = sizeof(T), .source = &value, .signal = signal});
    if constexpr (sizeof(T) > copied_source_bytes) {
      Raw::flush_local(to.rank);
    }
  }
  [[nodiscard, gnu::always_inline]] T get(Place from) const {
    const Address at = address(from);
    std::atomic_signal_fence(std::memory_order_seq_cst); // a loop of gets must load each time
    if (Storage value; get_direct(*this->port_, at.rank, at.offset, &value, sizeof(T))) [[likely]] {
      complete_loads();
      return std::bit_cast<T>(value);
    }
    return await(at.rank, [=, this](void* old) { Raw::get(old, sizeof(T), at); });
  }
  template <Op op>
  [[gnu::always_inline]] void accumulate(OpTag<op> /*op*/, T value, Place to) const {
    if (!try_combine<op>(value, nullptr, address(to))) {
      Raw::accumulate(op, element_type_of<T, op>(), &value, 1, address(to));
    }
  }
  /// Applies `op` and returns what the element held before.
  template <Op op> [[gnu::always_inline]] T fetch(OpTag<op> /*op*/, T value, Place at) const {
    constexpr ElementType type = element_type_of<T, op>();
    if (Storage old; try_combine<op>(value, &old, address(at)) ||
                     this->try_fetch(op, type, &value, &old, address(at))) [[likely]] {
      return std::bit_cast<T>(old);
    }
    return await(at.rank, [=, this](void* old) {
      Raw::get_accumulate(op, type, &value, old, 1, address(at));
    });
  }
  /// An atomic read.
  [[nodiscard]] T load(Place from) const { return fetch(no_op, std::bit_cast<T>(Storage{}), from); }
  T swap(T value, Place at) const { return fetch(replace, value, at); }
  /// Returns what the element held: `expected`, bit for bit, if the swap took place.
  [[gnu::always_inline]] T compare_swap(T expected, T desired, Place at) const {
    if (Storage old; this->try_compare_swap(word_type(), &expected, &desired, &old, address(at)))
        [[likely]] {
      return std::bit_cast<T>(old);
    }
    return await(at.rank, [=, this](void* old) {
      Raw::start_compare_swap(word_type(), &expected, &desired, old, address(at));
    });
  }

  // Several elements. The spans must stay valid until a local flush.

  [[gnu::always_inline]] void put(Source source, Place to) const {
    Raw::put(source.data(), source.size_bytes(), address(to));
  }
  [[gnu::always_inline]] void get(Result result, Place from) const {
    Raw::get(result.data(), result.size_bytes(), address(from));
  }
  void put(Source source, Place to, const AccessOptions& options) const {
    Raw::issue(describe(Action::put, source, {}, to, options));
  }
  void get(Result result, Place from, const AccessOptions& options) const {
    Raw::issue(describe(Action::get, {}, result, from, options));
  }
  template <Op op>
  [[gnu::always_inline]] void accumulate(OpTag<op> /*op*/, Source source, Place to) const {
    Raw::accumulate(op, element_type_of<T, op>(), source.data(), source.size(), address(to));
  }
  template <Op op>
  void accumulate(OpTag<op> /*op*/, Source source, Place to, const AccessOptions& options) const {
    Raw::issue(describe_atomic<op>(Action::accumulate, source, {}, to, options));
  }
  template <Op op>
  [[gnu::always_inline]] void get_accumulate(OpTag<op> tag, Source source, Result result,
                                             Place at) const {
    if (source.size() != result.size()) [[unlikely]] {
      get_accumulate(tag, source, result, at, {});
    } else if (source.size() != 1 || !try_combine<op>(source[0], result.data(), address(at))) {
      Raw::get_accumulate(op, element_type_of<T, op>(), source.data(), result.data(), result.size(),
                          address(at));
    }
  }
  template <Op op>
  void get_accumulate(OpTag<op> /*op*/, Source source, Result result, Place at,
                      const AccessOptions& options) const {
    Raw::issue(describe_atomic<op>(Action::get_accumulate, source, result, at, options));
  }

  // With a request, which completes when the target has applied the operation.

  [[nodiscard]] Request put_async(Source source, Place to) const {
    return Raw::issue_async({.action = Action::put,
                             .target = address(to),
                             .bytes = source.size_bytes(),
                             .source = source.data()});
  }
  [[nodiscard]] Request get_async(Result result, Place from) const {
    return Raw::issue_async({.action = Action::get,
                             .target = address(from),
                             .bytes = result.size_bytes(),
                             .result = result.data()});
  }
  [[nodiscard]] Request put_async(Source source, Place to, const AccessOptions& options) const {
    return Raw::issue_async(describe(Action::put, source, {}, to, options));
  }
  [[nodiscard]] Request get_async(Result result, Place from, const AccessOptions& options) const {
    return Raw::issue_async(describe(Action::get, {}, result, from, options));
  }
  template <Op op>
  [[nodiscard]] Request accumulate_async(OpTag<op> /*op*/, Source source, Place to,
                                         const AccessOptions& options = {}) const {
    return Raw::issue_async(describe_atomic<op>(Action::accumulate, source, {}, to, options));
  }
  template <Op op>
  [[nodiscard]] Request get_accumulate_async(OpTag<op> /*op*/, Source source, Result result,
                                             Place at, const AccessOptions& options = {}) const {
    return Raw::issue_async(
        describe_atomic<op>(Action::get_accumulate, source, result, at, options));
  }
  template <Op op>
  [[nodiscard]] Request fetch_async(OpTag<op> /*op*/, T value, T& result, Place at) const {
    return this->issue_value_async({.action = Action::get_accumulate,
                                    .target = address(at),
                                    .bytes = sizeof(T),
                                    .source = &value,
                                    .result = &result,
                                    .type = element_type_of<T, op>(),
                                    .op = op});
  }
  [[nodiscard]] Request compare_swap_async(T expected, T desired, T& result, Place at) const {
    return this->issue_value_async({.action = Action::compare_swap,
                                    .target = address(at),
                                    .bytes = sizeof(T),
                                    .source = &desired,
                                    .result = &result,
                                    .expected = &expected,
                                    .type = word_type()});
  }

  // One element at each location of a list: any contiguous range of Location or of GlobalPtr<T>,
  // or a PreparedList<T>. `values` has one for each, or is a single value for all. The call reads
  // the list and a single value; spans must stay valid until a local flush.

  template <ListOf<T> List> [[nodiscard]] PreparedList<T> prepare(const List& list) const {
    return PreparedList<T>{Raw::prepare_list(refer_to(list), sizeof(T))};
  }
  template <ListOf<T> List> void put(Operands<T> values, const List& to) const {
    Raw::issue_list(describe_list(Action::put, values, {}, to));
    if (sizeof(T) > copied_source_bytes && values.is_one) {
      Raw::flush_local();
    }
  }
  template <ListOf<T> List> void get(Result results, const List& from) const {
    Raw::issue_list(describe_list(Action::get, Source{}, results, from));
  }
  template <Op op, ListOf<T> List>
  void accumulate(OpTag<op> tag, Operands<T> values, const List& to) const {
    Raw::issue_list(describe_list(Action::accumulate, values, {}, to, tag));
  }
  template <Op op, ListOf<T> List>
  void get_accumulate(OpTag<op> tag, Operands<T> values, Result results, const List& at) const {
    Raw::issue_list(describe_list(Action::get_accumulate, values, results, at, tag));
  }
  template <ListOf<T> List>
  void compare_swap(Source expected, Source desired, Result results, const List& at) const {
    Raw::issue_list(describe_swaps(expected, desired, results, at));
  }

  template <ListOf<T> List>
  [[nodiscard]] Request put_async(Operands<T> values, const List& to) const {
    return Raw::issue_list_async(describe_list(Action::put, values, {}, to));
  }
  template <ListOf<T> List>
  [[nodiscard]] Request get_async(Result results, const List& from) const {
    return Raw::issue_list_async(describe_list(Action::get, Source{}, results, from));
  }
  template <Op op, ListOf<T> List>
  [[nodiscard]] Request accumulate_async(OpTag<op> tag, Operands<T> values, const List& to) const {
    return Raw::issue_list_async(describe_list(Action::accumulate, values, {}, to, tag));
  }
  template <Op op, ListOf<T> List>
  [[nodiscard]] Request get_accumulate_async(OpTag<op> tag, Operands<T> values, Result results,
                                             const List& at) const {
    return Raw::issue_list_async(describe_list(Action::get_accumulate, values, results, at, tag));
  }
  template <ListOf<T> List>
  [[nodiscard]] Request compare_swap_async(Source expected, Source desired, Result results,
                                           const List& at) const {
    return Raw::issue_list_async(describe_swaps(expected, desired, results, at));
  }

  // Remote functions: see function.hpp. The arguments are copied in the call.

  /// Runs `function(element, arguments...)` at the element's owner.
  template <class Function, class... Arguments>
  void call(Location at, Function /*function*/, const Arguments&... arguments) const {
    Remote<View<T>, T, Function, Arguments...>::call(*this, address(at), arguments...);
  }
  /// Runs `function(arguments...)` at `rank`.
  template <class Function, class... Arguments>
  void call(int rank, Function /*function*/, const Arguments&... arguments) const {
    Remote<View<T>, void, Function, Arguments...>::call(*this, {rank, 0}, arguments...);
  }
  /// The request completes when it has run, and `result` has what it returned. For a function
  /// that returns nothing, or whose result is of no interest, that is `std::ignore`.
  template <class Value, class Function, class... Arguments>
  [[nodiscard]] Request call_async(Value& result, Location at, Function /*function*/,
                                   const Arguments&... arguments) const {
    return Remote<View<T>, T, Function, Arguments...>::ask(*this, result, address(at),
                                                           arguments...);
  }
  template <class Value, class Function, class... Arguments>
  [[nodiscard]] Request call_async(Value& result, int rank, Function /*function*/,
                                   const Arguments&... arguments) const {
    return Remote<View<T>, void, Function, Arguments...>::ask(*this, result, {rank, 0},
                                                              arguments...);
  }

protected:
  Typed() = default;
  explicit Typed(Raw raw) noexcept : Raw{std::move(raw)} {}

private:
  static constexpr Address address(Location location) noexcept {
    return {location.rank, offset_of_index(location.index, sizeof(T))};
  }
  static constexpr Address address(Address bytes) noexcept { return bytes; }
  static constexpr ElementType word_type() noexcept {
    static_assert(WordSized<T>, "farside: compare_swap needs an element of 1, 2, 4 or 8 bytes");
    return element_type_of<T>();
  }

  /// The inlined path of the atomics that are no single instruction.
  template <Op op>
  [[gnu::always_inline]] bool try_combine(const T& value, void* result, Address at) const noexcept {
    if constexpr (Combined<T, op>) {
      return access_direct(
          *this->port_, at.rank, at.offset,
          sizeof(T), [&](const DirectSegment& segment) __attribute__((always_inline)) {
            return detail::try_combine<op>(*segment.locked, segment.base + at.offset, value,
                                           result);
          });
    } else {
      return false;
    }
  }

  // Out of line and by value, so that the fast paths keep their operands in registers.
  [[gnu::noinline]] void put_copy(T value, Address to) const {
    Raw::put(&value, sizeof(T), to);
    if constexpr (sizeof(T) > copied_source_bytes) {
      Raw::flush_local(to.rank);
    }
  }
  template <class Start> [[gnu::noinline]] T await(int rank, Start start) const {
    Storage result{};
    start(&result);
    Raw::flush_local(rank);
    return std::bit_cast<T>(result);
  }

  [[nodiscard]] Operation describe(Action action, Source source, Result result, Place at,
                                   const AccessOptions& options) const {
    return describe_access(*this->port_, {.action = action, .target = address(at)},
                           std::as_bytes(source), std::as_writable_bytes(result), options);
  }
  template <class List>
  static ListOperation describe_list(Action action, Operands<T> values, Result results,
                                     const List& list) noexcept {
    return {.action = action,
            .targets = refer_to(list),
            .element_bytes = sizeof(T),
            .source = std::as_bytes(values.values),
            .result = std::as_writable_bytes(results),
            .one_operand = values.is_one};
  }
  template <class List, Op op>
  static ListOperation describe_list(Action action, Operands<T> values, Result results,
                                     const List& list, OpTag<op> /*op*/) noexcept {
    ListOperation operation = describe_list(action, values, results, list);
    operation.type = element_type_of<T, op>();
    operation.op = op;
    return operation;
  }
  template <class List>
  static ListOperation describe_swaps(Source expected, Source desired, Result results,
                                      const List& list) noexcept {
    ListOperation operation = describe_list(Action::compare_swap, desired, results, list);
    operation.expected = std::as_bytes(expected);
    operation.type = word_type();
    return operation;
  }
  template <Op op>
  [[nodiscard]] Operation describe_atomic(Action action, Source source, Result result, Place at,
                                          const AccessOptions& options) const {
    return describe_access(
        *this->port_,
        {.action = action, .target = address(at), .type = element_type_of<T, op>(), .op = op},
        std::as_bytes(source), std::as_writable_bytes(result), options);
  }
};

} // namespace detail

/// A window's operations through one context, in elements of `T`. See RawView.
template <class T> class View : public detail::Typed<T, RawView> {
public:
  explicit View(RawView raw) noexcept : detail::Typed<T, RawView>{raw} {}
};

/// Where a function runs that was called on a Window<T> or a View<T>.
template <class T> using Site = BasicSite<View<T>>;

} // namespace farside
