#pragma once

#include "shmem/calls/call.hpp"

#include <bit>

namespace farside::shmem {

void put(void* dest, const void* source, std::size_t bytes, int pe, Call call) noexcept;
void put_nbi(void* dest, const void* source, std::size_t bytes, int pe, Call call) noexcept;
void get(void* dest, const void* source, std::size_t bytes, int pe, Call call) noexcept;
void get_nbi(void* dest, const void* source, std::size_t bytes, int pe, Call call) noexcept;

void put_blocks(void* dest, const void* source, const Blocks& blocks, int pe, Call call) noexcept;
void get_blocks(void* dest, const void* source, const Blocks& blocks, int pe, Call call) noexcept;

struct Flag {
  std::uint64_t* word;
  std::uint64_t value;
  int op;
};
void put_signal(void* dest, const void* source, std::size_t bytes, const Flag& flag, int pe,
                Call call) noexcept;
void put_signal_nbi(void* dest, const void* source, std::size_t bytes, const Flag& flag, int pe,
                    Call call) noexcept;

template <class Word> void put_word(void* dest, Word value, int pe, Call call) noexcept;
template <class Word> Word get_word(const void* source, int pe, Call call) noexcept;

template <class T> void put_value(T* dest, T value, int pe, Call call) noexcept {
  if constexpr (sizeof(T) == sizeof(Bits<T>)) {
    put_word(dest, std::bit_cast<Bits<T>>(value), pe, call);
  } else {
    put(dest, &value, sizeof value, pe, call);
  }
}

template <class T> T get_value(const T* source, int pe, Call call) noexcept {
  if constexpr (sizeof(T) == sizeof(Bits<T>)) {
    return std::bit_cast<T>(get_word<Bits<T>>(source, pe, call));
  } else {
    T value{};
    get(&value, source, sizeof value, pe, call);
    return value;
  }
}

} // namespace farside::shmem
