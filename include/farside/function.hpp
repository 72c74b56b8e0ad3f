#pragma once

// Remote functions: atomics that the program defines.
//
// A function is a lambda without captures, or an empty class with a call operator. It takes, in
// this order: its Site by reference, if it wants that; the element, if it was called at a location;
// and the arguments. A string arrives as a std::string_view and a span or vector as a span of const
// elements, both valid while it runs. Anything else must be trivially copyable. It may return such
// a value, a string or a vector.
//
// A window's functions run one at a time on each rank, inside farside's calls or on its progress
// thread. docs/irregular.md has the rules.

#include <farside/detail/call.hpp>
#include <farside/raw_view.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace farside {

/// Where a function runs. It has the window's operations, and so can start further functions.
template <class WindowView> class BasicSite : public WindowView {
public:
  explicit BasicSite(const detail::Frame& frame) noexcept
      : WindowView{frame.view()}, frame_{frame} {}

  [[nodiscard]] int rank() const noexcept { return frame_.rank; }
  [[nodiscard]] int caller() const noexcept { return frame_.caller; }
  /// This rank's segment: in elements if the window has a type, and else in bytes.
  [[nodiscard]] auto local() const noexcept {
    if constexpr (requires { typename WindowView::value_type; }) {
      using T = typename WindowView::value_type;
      return std::span{reinterpret_cast<T*>(frame_.segment.data()),
                       frame_.segment.size() / sizeof(T)};
    } else {
      return frame_.segment;
    }
  }
  /// What `WindowOptions::state` points to on this rank. Throws if that is no `State*`.
  template <class State> [[nodiscard]] State& state() const {
    State* const* const pointer = std::any_cast<State*>(frame_.state);
    if (pointer == nullptr || *pointer == nullptr) [[unlikely]] {
      detail::Frame::fail_state();
    }
    return **pointer;
  }

private:
  const detail::Frame& frame_;
};

namespace detail {

/// How a value of type `T` travels: what a function is given for it, and what a caller gets back.
template <class T> struct Cargo {
  static_assert(
      std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
      "farside: a remote function's arguments and result must be strings, spans, vectors, "
      "or trivially copyable values other than pointers");
  using Lent = T;
  using Owned = T;
  static constexpr bool is_sequence = false;
};
template <class T>
concept StringLike = std::is_convertible_v<const T&, std::string_view>;
template <StringLike T> struct Cargo<T> {
  using Lent = std::string_view;
  using Owned = std::string;
  static constexpr bool is_sequence = true;
};
template <class T>
concept SpanLike =
    !StringLike<T> && std::ranges::contiguous_range<T> &&
    (std::is_array_v<T> || std::ranges::borrowed_range<T> || !std::is_trivially_copyable_v<T>);
template <SpanLike T> struct Cargo<T> {
  using Element = std::ranges::range_value_t<T>;
  static_assert(std::is_same_v<typename Cargo<Element>::Lent, Element> &&
                    !Cargo<Element>::is_sequence && alignof(Element) <= 8,
                "farside: the elements of a span or vector that goes to or from a remote function "
                "must be plain values, aligned to at most 8 bytes");
  using Lent = std::span<const Element>;
  using Owned = std::vector<Element>;
  static constexpr bool is_sequence = true;
};

template <class T> std::span<const std::byte> cargo_bytes(const T& value) noexcept {
  if constexpr (Cargo<T>::is_sequence) {
    return std::as_bytes(std::span{typename Cargo<T>::Lent{value}});
  } else {
    return std::as_bytes(std::span{&value, 1});
  }
}

template <class Value> void store_result(const Delivery& to, std::span<const std::byte> returned) {
  Value& result = *static_cast<Value*>(to.result);
  if constexpr (Cargo<Value>::is_sequence) {
    result.resize(returned.size() / sizeof(typename Value::value_type));
  }
  const std::span<const std::byte> place = cargo_bytes(result);
  std::copy_n(returned.data(), std::min(returned.size(), place.size()),
              const_cast<std::byte*>(place.data())); // NOLINT(*-const-cast): it is the result's
}

/// Both ends of the calls of one function. `Element` is void for calls at a rank. In a record's
/// head, the offset and each argument take whole words; a sequence has its length there.
template <class WindowView, class Element, class Function, class... Lent> class Stub {
  static_assert(std::is_empty_v<Function> && std::is_default_constructible_v<Function>,
                "farside: a remote function must be a lambda without captures, or an empty class; "
                "pass what it needs as arguments, or through WindowOptions::state");

  using Here = BasicSite<WindowView>;
  static constexpr bool has_element = !std::is_void_v<Element>;
  template <class T>
  static constexpr std::size_t words_of = Cargo<T>::is_sequence ? 1 : words_for(sizeof(T));
  static constexpr std::size_t head_words =
      std::max<std::size_t>(1, ((has_element ? 1 : 0) + ... + words_of<Lent>));

public:
  [[gnu::always_inline]] static void call(const RawView& view, Address at, const Lent&... values) {
    with_call(at, values..., [&](const Call& call) { view.issue_call(call); });
  }

  template <class Value>
  static Request ask(const RawView& view, Value& result, Address at, const Lent&... values) {
    Delivery delivery;
    if constexpr (!std::is_same_v<const Value&, decltype((std::ignore))>) {
      using Returned =
          std::decay_t<decltype(invoke(std::declval<Frame&>(), std::declval<Here&>()))>;
      static_assert(std::is_same_v<Value, typename Cargo<Returned>::Owned>,
                    "farside: call_async needs a result of the type that the function returns, or "
                    "std::ignore");
      delivery = {&store_result<Value>, &result};
    }
    return with_call(at, values...,
                     [&](const Call& call) { return view.issue_call_async(call, delivery); });
  }

private:
  template <class Use>
  [[gnu::always_inline]] static auto with_call(Address at, const Lent&... values, Use use) {
    std::array<std::uint64_t, head_words> head{};
    std::array<std::span<const std::byte>, (0U + ... + (Cargo<Lent>::is_sequence ? 1U : 0U))> tails;
    [[maybe_unused]] std::uint64_t* word = head.data();
    [[maybe_unused]] auto tail = tails.begin();
    std::size_t element_bytes = 0;
    if constexpr (has_element) {
      *word++ = at.offset;
      element_bytes = sizeof(Element);
    }
    [[maybe_unused]] const auto write = [&]<class T>(const T& value) {
      if constexpr (Cargo<T>::is_sequence) {
        *word = (*tail++ = cargo_bytes(value)).size();
      } else {
        std::memcpy(word, &value, sizeof value);
      }
      word += words_of<T>;
    };
    (write(values), ...);
    return use(Call{id, at, element_bytes, head, tails});
  }

  template <class T> [[gnu::always_inline]] static T read(const std::byte*& word, Frame& frame) {
    const std::byte* const place = std::exchange(word, word + 8 * words_of<T>);
    if constexpr (Cargo<T>::is_sequence) {
      using Item = typename T::value_type;
      const auto bytes = load_word<std::uint64_t>(place);
      return {reinterpret_cast<const Item*>(frame.take(bytes)), bytes / sizeof(Item)};
    } else {
      return std::bit_cast<T>(load_word<std::array<std::byte, sizeof(T)>>(place));
    }
  }

  template <class... Given> [[gnu::always_inline]] static auto pass(Here& site, Given&... given) {
    if constexpr (std::is_invocable_v<Function, Given&...>) {
      return Function{}(given...);
    } else {
      static_assert(std::is_invocable_v<Function, Here&, Given&...>,
                    "farside: a remote function takes an optional Site&, then the element if it is "
                    "called at a location, then the arguments; strings as std::string_view and "
                    "vectors as spans of const");
      return Function{}(site, given...);
    }
  }

  [[gnu::always_inline]] static auto invoke(Frame& frame, Here& site) {
    const std::byte* const head = frame.take(8 * head_words);
    [[maybe_unused]] const std::byte* word = head + (has_element ? 8 : 0);
    std::tuple<Lent...> arguments{read<Lent>(word, frame)...};
    return std::apply(
        [&](Lent&... each) {
          if constexpr (has_element) {
            return pass(site,
                        *reinterpret_cast<Element*>(frame.element(
                            load_word<std::uint64_t>(head), sizeof(Element), alignof(Element))),
                        each...);
          } else {
            return pass(site, each...);
          }
        },
        arguments);
  }

  static void run(Frame& frame) {
    Here site{frame};
    if (frame.receipt == nullptr) {
      do {
        (void)invoke(frame, site);
      } while (frame.goes_on());
    } else if constexpr (std::is_void_v<decltype(invoke(frame, site))>) {
      invoke(frame, site);
      frame.reply({});
    } else {
      frame.reply(cargo_bytes(invoke(frame, site)));
    }
  }

  static const char* name() noexcept { return __PRETTY_FUNCTION__; }
  /// Registered before `main`, or when its library is loaded, on the ranks that never call it too.
  static inline const std::uint64_t id = register_function(name(), &run);
};

template <class WindowView, class Element, class Function, class... Arguments>
using Remote = Stub<WindowView, Element, Function, typename Cargo<Arguments>::Lent...>;

} // namespace detail
} // namespace farside
