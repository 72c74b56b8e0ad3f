#pragma once

// Waits and tests on the caller's own variables.

#include "shmem/calls/call.hpp"

namespace farside::shmem {

enum class Watch : std::uint8_t {
  test_all,
  test_any,
  test_some,
  wait_until_all,
  wait_until_any,
  wait_until_some,
};

struct WatchSet {
  std::size_t count;
  std::size_t* indices;
  const int* excluded; ///< may be null
  int comparison;
};

/// `Integer` is a `Bits`, or that with a sign.
template <class Integer> struct Watcher {
  /// Returns the value that met the condition.
  static Integer wait_until(const void* variable, int comparison, Integer value,
                            const char* call) noexcept;
  /// Returns what the routine does. There is one of `values` for each variable, or one for all.
  static std::size_t watch(Watch kind, const void* variables, const WatchSet& set,
                           const void* values, bool one_each, const char* call) noexcept;
};

template <class T>
using WatcherOf =
    Watcher<std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Bits<T>>, Bits<T>>>;

template <class T> T wait_until(T* variable, int comparison, T value, const char* call) noexcept {
  return WatcherOf<T>::wait_until(variable, comparison, value, call);
}
template <class T>
std::size_t watch(Watch kind, T* variables, const WatchSet& set, const T* values, bool one_each,
                  const char* call) noexcept {
  return WatcherOf<T>::watch(kind, variables, set, values, one_each, call);
}

/// One round of progress for a program that polls, which must not do so for ever for a dead PE.
void keep_going();

std::uint64_t fetch_signal(const std::uint64_t* word, const char* call) noexcept;

} // namespace farside::shmem
