#pragma once

#include <farside/detail/call.hpp>
#include <farside/detail/direct.hpp>
#include <farside/export.h>
#include <farside/list.hpp>
#include <farside/operation.hpp>
#include <farside/request.hpp>

#include <cstddef>
#include <cstring>

namespace farside {

namespace detail {
/// Behind a window that is empty or freed: sends every call to the library, which refuses it.
extern FARSIDE_API DirectPort closed_port;
} // namespace detail

/// A window's operations through one context, in bytes. It owns nothing, is cheap to copy, and
/// is valid until the window is freed.
///
/// An operation starts in the call and may end later. After `flush_local` its source may be
/// reused and its result is there. After `flush` the target has applied it. An access out of
/// range throws before any byte moves; in a dynamic window the flush throws instead.
class FARSIDE_API RawView {
public:
  [[gnu::always_inline]] void put(const void* source, std::size_t bytes, Address to) const {
    if (source == nullptr || bytes > detail::longest_inlined_copy ||
        !detail::put_direct(*port_, to.rank, to.offset, source, bytes)) [[unlikely]] {
      put_slow(source, bytes, to);
    }
  }

  [[gnu::always_inline]] void get(void* result, std::size_t bytes, Address from) const {
    if (result == nullptr || bytes > detail::longest_inlined_copy ||
        !detail::get_direct(*port_, from.rank, from.offset, result, bytes)) [[unlikely]] {
      get_slow(result, bytes, from);
    }
  }

  /// Applies `op` to `count` elements, each atomically.
  [[gnu::always_inline]] void accumulate(Op op, ElementType type, const void* source,
                                         std::size_t count, Address to) const {
    if (count != 1) [[unlikely]] {
      accumulate_slow(op, type, source, count, to);
    } else if (!try_fetch(op, type, source, nullptr, to)) [[unlikely]] {
      accumulate_one_slow(op, type, source, to);
    }
  }

  /// The same, and delivers what the elements held before.
  [[gnu::always_inline]] void get_accumulate(Op op, ElementType type, const void* source,
                                             void* result, std::size_t count, Address at) const {
    if (count != 1 || result == nullptr || !try_fetch(op, type, source, result, at)) [[unlikely]] {
      get_accumulate_slow(op, type, source, result, count, at);
    }
  }

  /// Stores `desired` if the element has the bits of `expected`, and delivers what it held.
  [[gnu::always_inline]] void start_compare_swap(ElementType type, const void* expected,
                                                 const void* desired, void* result,
                                                 Address at) const {
    if (!try_compare_swap(type, expected, desired, result, at)) [[unlikely]] {
      compare_swap_slow(type, expected, desired, result, at);
    }
  }

  /// Any operation, with layouts and a signal.
  void issue(const Operation& operation) const;
  [[nodiscard]] Request issue_async(const Operation& operation,
                                    Completion completion = Completion::remote) const;

  /// One action on each element of a list, which is checked whole before anything moves. The call
  /// reads the locations; the buffers are in use as those of any operation are.
  void issue_list(const ListOperation& operation) const;
  [[nodiscard]] Request issue_list_async(const ListOperation& operation,
                                         Completion completion = Completion::remote) const;
  [[nodiscard]] RawPreparedList prepare_list(const LocationList& list,
                                             std::size_t element_bytes) const;

  /// What the typed `call` and `call_async` come to.
  void issue_call(const detail::Call& call) const;
  [[nodiscard]] Request issue_call_async(const detail::Call& call, detail::Delivery delivery) const;

  /// A signal without data, ordered after this context's earlier operations to `rank`.
  void signal(int rank, Signal signal) const;
  /// `rank` applies this context's earlier operations before its later ones. Does not wait.
  void order(int rank) const;
  /// The same for every rank, and for this thread's plain stores. But a later get or load may still
  /// overtake them, which spares the direct path a wait for its stores.
  [[gnu::always_inline]] void order_writes() const {
    note_stores(); // for an update that turns out to be only a load
    if (is_quiet()) [[likely]] {
      detail::order_direct_writes();
    } else {
      order_all_slow();
    }
  }
  /// Sends what waits for company in this context's batches. Does not wait.
  [[gnu::always_inline]] void send() const {
    if (!is_quiet()) {
      send_slow();
    }
  }
  /// Has this thread's next `flush` take its plain stores so far for puts.
  static void note_stores() noexcept { detail::has_unfenced_stores = true; }

  [[gnu::always_inline]] void flush(int rank) const {
    if (is_quiet(rank)) [[likely]] {
      detail::complete_direct();
    } else {
      flush_slow(rank, Completion::remote);
    }
  }
  [[gnu::always_inline]] void flush() const {
    if (is_quiet()) [[likely]] {
      detail::complete_direct();
    } else {
      flush_all_slow(Completion::remote);
    }
  }
  [[gnu::always_inline]] void flush_local(int rank) const {
    if (!is_quiet(rank)) [[unlikely]] {
      flush_slow(rank, Completion::local);
    }
    detail::complete_loads();
  }
  [[gnu::always_inline]] void flush_local() const {
    if (!is_quiet()) [[unlikely]] {
      flush_all_slow(Completion::local);
    }
    detail::complete_loads();
  }

protected:
  RawView() = default;
  explicit RawView(detail::DirectPort* port) noexcept : port_{port} {}

  /// The inlined halves of the calls above. False if the library has to do it.
  [[gnu::always_inline]] bool try_fetch(Op op, ElementType type, const void* source, void* result,
                                        Address at) const noexcept {
    const std::size_t bytes = size_of(type);
    const auto fetch = [&](const detail::DirectSegment& segment) __attribute__((always_inline)) {
      std::byte* const target = segment.base + at.offset;
      return detail::with_word_of(
          bytes, [&]<class Word>(Word) __attribute__((always_inline)) {
            return detail::try_fetch<Word>(*segment.locked, target, op, source, result);
          });
    };
    return detail::is_instruction(type, op) && (source != nullptr || op == Op::no_op) &&
           detail::access_direct(*port_, at.rank, at.offset, bytes, fetch);
  }

  [[gnu::always_inline]] bool try_compare_swap(ElementType type, const void* expected,
                                               const void* desired, void* result,
                                               Address at) const noexcept {
    const std::size_t bytes = size_of(type);
    const auto swap = [&](const detail::DirectSegment& segment) __attribute__((always_inline)) {
      std::byte* const target = segment.base + at.offset;
      return detail::with_word_of(
          bytes, [&]<class Word>(Word) __attribute__((always_inline)) {
            return detail::try_compare_swap<Word>(*segment.locked, target, expected, desired,
                                                  result);
          });
    };
    return expected != nullptr && desired != nullptr && result != nullptr &&
           detail::access_direct(*port_, at.rank, at.offset, bytes, swap);
  }

  /// Like `issue_async`, but the request keeps `source` and `expected`, which are single values.
  [[nodiscard]] Request issue_value_async(const Operation& operation) const;

  detail::DirectPort* port_ = &detail::closed_port; // NOLINT(*-non-private-member-*)

private:
  friend class RawWindow;
  friend struct detail::Frame;

  /// Whether a flush has nothing to do but order this thread's stores.
  [[nodiscard]] bool is_quiet() const noexcept {
    return port_->attention.load(std::memory_order_acquire) == 0;
  }
  [[nodiscard]] bool is_quiet(int rank) const noexcept {
    return static_cast<std::uint32_t>(rank) - port_->first < port_->count && is_quiet();
  }

  void put_slow(const void* source, std::size_t bytes, Address to) const;
  void get_slow(void* result, std::size_t bytes, Address from) const;
  void accumulate_slow(Op op, ElementType type, const void* source, std::size_t count,
                       Address to) const;
  void accumulate_one_slow(Op op, ElementType type, const void* source, Address to) const;
  void get_accumulate_slow(Op op, ElementType type, const void* source, void* result,
                           std::size_t count, Address at) const;
  void compare_swap_slow(ElementType type, const void* expected, const void* desired, void* result,
                         Address at) const;
  void order_all_slow() const;
  void send_slow() const;
  void flush_slow(int rank, Completion completion) const;
  void flush_all_slow(Completion completion) const;
};

} // namespace farside
