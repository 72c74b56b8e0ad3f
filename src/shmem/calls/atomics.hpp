#pragma once

// Every atomic works on its type's bits: signed sums wrap alike, and floating-point types are only
// read and replaced.

#include "shmem/calls/call.hpp"

#include <farside/element.hpp>

#include <bit>

namespace farside::shmem {

template <Op op, class Word> struct Atomic {
  static void update(const void* dest, Word value, int pe, Call call) noexcept;
  static Word fetch(const void* dest, Word value, int pe, Call call) noexcept;
  static void fetch_nbi(void* result, const void* dest, Word value, int pe, Call call) noexcept;
};

template <class Word> struct Swap {
  static Word fetch(void* dest, Word expected, Word value, int pe, Call call) noexcept;
  static void fetch_nbi(void* result, void* dest, Word expected, Word value, int pe,
                        Call call) noexcept;
};

template <class T> Bits<T> bits_of(T value) noexcept { return std::bit_cast<Bits<T>>(value); }

template <Op op, class T> void update(T* dest, T value, int pe, Call call) noexcept {
  Atomic<op, Bits<T>>::update(dest, bits_of(value), pe, call);
}
template <Op op, class T> T fetch_and(const T* dest, T value, int pe, Call call) noexcept {
  return std::bit_cast<T>(Atomic<op, Bits<T>>::fetch(dest, bits_of(value), pe, call));
}
template <Op op, class T>
void fetch_and_nbi(T* result, const T* dest, T value, int pe, Call call) noexcept {
  Atomic<op, Bits<T>>::fetch_nbi(result, dest, bits_of(value), pe, call);
}
template <class T> T compare_swap(T* dest, T expected, T value, int pe, Call call) noexcept {
  return std::bit_cast<T>(Swap<Bits<T>>::fetch(dest, bits_of(expected), bits_of(value), pe, call));
}
template <class T>
void compare_swap_nbi(T* result, T* dest, T expected, T value, int pe, Call call) noexcept {
  Swap<Bits<T>>::fetch_nbi(result, dest, bits_of(expected), bits_of(value), pe, call);
}

} // namespace farside::shmem
