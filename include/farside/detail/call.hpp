#pragma once

// What the templates of remote functions and the library hand each other.

#include <farside/detail/direct.hpp>
#include <farside/export.h>
#include <farside/operation.hpp>

#include <any>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace farside {

class RawView;

/// The most bytes of one call's arguments, and of its result.
inline constexpr std::size_t longest_call = std::size_t{256} << 20;

namespace detail {

constexpr std::size_t words_for(std::size_t bytes) noexcept { return (bytes + 7) / 8; }

/// One call. Its record is the head, and then each tail, padded to whole words.
struct Call {
  std::uint64_t function;
  Address target;
  std::size_t element_bytes;           ///< 0 for a call at a rank
  std::span<const std::uint64_t> head; ///< never empty
  std::span<const std::span<const std::byte>> tails;
};

/// Where a function's result goes. `store` may throw, and is null if nobody wants it.
struct Delivery {
  void (*store)(const Delivery& to, std::span<const std::byte> returned) = nullptr;
  void* result = nullptr;
  std::size_t bytes = 0;
};

/// Consecutive calls of one function from one rank, as their target runs them.
struct FARSIDE_API Frame {
  const std::byte* next;
  const std::byte* end;
  const std::atomic<bool>* must_pause;
  std::span<std::byte> segment;
  DirectPort* port;
  const std::any* state;
  const void* context; ///< as registered
  int rank;
  int caller;
  void* receipt; ///< null unless a request awaits the call, which is then the only one

  /// The next part of a record.
  [[gnu::always_inline]] const std::byte* take(std::uint64_t bytes) {
    if (bytes > static_cast<std::size_t>(end - next)) [[unlikely]] {
      fail_record();
    }
    const std::byte* const part = next;
    next += 8 * words_for(bytes);
    return part;
  }
  [[gnu::always_inline]] std::byte* element(std::uint64_t offset, std::size_t bytes,
                                            std::size_t alignment) const {
    if (offset > segment.size() || bytes > segment.size() - offset ||
        (reinterpret_cast<std::uintptr_t>(segment.data()) + offset) % alignment != 0) [[unlikely]] {
      fail_element(offset, alignment);
    }
    return segment.data() + offset;
  }
  [[nodiscard]] bool goes_on() const noexcept {
    return next != end && !must_pause->load(std::memory_order_relaxed);
  }
  template <class Raw = RawView> [[nodiscard]] Raw view() const noexcept { return Raw{port}; }

  /// Once, if there is a receipt.
  void reply(std::span<const std::byte> returned) const;
  [[noreturn]] void fail_record();
  [[noreturn]] static void fail_element(std::uint64_t offset, std::size_t alignment);
  [[noreturn]] static void fail_state();
};

/// Runs one call of a frame, and more while it `goes_on`. One that throws has been taken.
using Runner = void (*)(Frame& frame);

/// Returns a number for the function that is the same in every process of one program, wherever
/// its code is loaded: it stands for `name`, and for the runner's place in its executable or
/// library.
FARSIDE_API std::uint64_t register_function(std::string_view name, Runner runner,
                                            const void* context = nullptr) noexcept;

} // namespace detail
} // namespace farside
