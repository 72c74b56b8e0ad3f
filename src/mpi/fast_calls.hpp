#pragma once

// The calls whose cost counts in nanoseconds; calls.hpp has the others. Each has one short cut,
// for the commonest arguments in an open epoch, which takes no lock and calls nothing. Otherwise it
// jumps to its general form, with its arguments left where they are.

#include "mpi/entry.hpp"
#include "mpi/plain.hpp"
#include "mpi/progress.hpp"
#include "mpi/transfer.hpp"

#include <mpi.h>

#include <cstddef>
#include <cstdint>

namespace farside::mpi {
namespace general {

template <class Count>
[[gnu::noinline]] int put(const void* origin, Count count, MPI_Datatype type, int rank,
                          MPI_Aint displacement, Count target_count, MPI_Datatype target_type,
                          MPI_Win handle) noexcept {
  return on_window("MPI_Put", handle, [&](Window& window) {
    mpi::put(window, {origin, count, type}, {rank, displacement, target_count, target_type}, {});
  });
}

template <class Count>
[[gnu::noinline]] int get(void* origin, Count count, MPI_Datatype type, int rank,
                          MPI_Aint displacement, Count target_count, MPI_Datatype target_type,
                          MPI_Win handle) noexcept {
  return on_window("MPI_Get", handle, [&](Window& window) {
    mpi::get(window, {origin, count, type}, {rank, displacement, target_count, target_type}, {});
  });
}

template <class Count>
[[gnu::noinline]] int accumulate(const void* origin, Count count, MPI_Datatype type, int rank,
                                 MPI_Aint displacement, Count target_count,
                                 MPI_Datatype target_type, MPI_Op op, MPI_Win handle) noexcept {
  if (Plain plain; type == target_type && count == target_count && is_plain_count(count) &&
                   origin != nullptr && is_plain(handle, type, rank, displacement, plain) &&
                   is_plain_op(op, plain) && plain.op != Op::no_op) {
    return guarded("MPI_Accumulate", handle, [&] {
      plain.view->accumulate(plain.op, plain.element, origin, static_cast<std::size_t>(count),
                             plain.target);
    });
  }
  return on_window("MPI_Accumulate", handle, [&](Window& window) {
    mpi::accumulate(window, {origin, count, type}, nullptr,
                    {rank, displacement, target_count, target_type}, op, {});
  });
}

[[gnu::noinline]] inline int fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                          int rank, MPI_Aint displacement, MPI_Op op,
                                          MPI_Win handle) noexcept {
  if (Plain plain; (origin != nullptr || op == MPI_NO_OP) && result != nullptr &&
                   is_plain(handle, type, rank, displacement, plain) && is_plain_op(op, plain)) {
    return guarded("MPI_Fetch_and_op", handle, [&] {
      plain.view->get_accumulate(plain.op, plain.element, origin, result, 1, plain.target);
    });
  }
  return on_window("MPI_Fetch_and_op", handle, [&](Window& window) {
    mpi::fetch_and_op(window, origin, result, {rank, displacement, 1, type}, op);
  });
}

[[gnu::noinline]] inline int compare_and_swap(const void* origin, const void* compare, void* result,
                                              MPI_Datatype type, int rank, MPI_Aint displacement,
                                              MPI_Win handle) noexcept {
  return on_window("MPI_Compare_and_swap", handle, [&](Window& window) {
    mpi::compare_and_swap(window, origin, compare, result, {rank, displacement, 1, type});
  });
}

template <Completion completion>
inline constexpr const char* flush_name =
    completion == Completion::remote ? "MPI_Win_flush" : "MPI_Win_flush_local";

template <Completion completion>
[[gnu::always_inline]] inline void flush_locked(const Window& window, int rank) {
  if constexpr (completion == Completion::remote) {
    window.native().flush(rank);
  } else {
    window.native().flush_local(rank);
  }
  count_call();
}

template <Completion completion> [[gnu::noinline]] int flush(int rank, MPI_Win handle) noexcept {
  return on_window(flush_name<completion>, handle, [&](Window& window) {
    if (window.epochs().is_locked(rank)) {
      flush_locked<completion>(window, rank);
    } else if (rank != MPI_PROC_NULL) {
      window.epochs().refuse_unlocked(rank);
    }
  });
}

[[gnu::noinline]] inline int lock(int type, int rank, int assertions, MPI_Win handle) noexcept {
  return on_window("MPI_Win_lock", handle, [&](Window& window) {
    window.require_locks();
    window.epochs().lock(type, rank, assertions);
  });
}

[[gnu::noinline]] inline int unlock(int rank, MPI_Win handle) noexcept {
  return on_window("MPI_Win_unlock", handle, [&](Window& window) {
    window.epochs().unlock(rank);
    count_call();
  });
}

} // namespace general

namespace call {

/// Calls `body` with `bytes`, as a constant if it is a word, so that the copy is one instruction.
template <class Body> [[gnu::always_inline]] inline void with_size(std::size_t bytes, Body body) {
  if (bytes == 8) [[likely]] {
    body(8);
  } else {
    body(bytes);
  }
}

/// Calls `body` with the unsigned integer type of `word` bytes, which is 4 or 8, as a constant.
template <class Body> [[gnu::always_inline]] inline auto with_word(std::size_t word, Body body) {
  if (word == 8) [[likely]] {
    return body(ElementType::uint64);
  }
  return body(ElementType::uint32);
}

#define FARSIDE_INLINED __attribute__((always_inline))

template <class Count>
[[gnu::always_inline]] inline int put(const void* origin, Count count, MPI_Datatype type, int rank,
                                      MPI_Aint displacement, Count target_count,
                                      MPI_Datatype target_type, MPI_Win handle) noexcept {
  Plain plain;
  if (type != target_type || count != target_count || !is_plain_count(count) || origin == nullptr ||
      !is_plain(handle, type, rank, displacement, plain)) [[unlikely]] {
    return general::put(origin, count, type, rank, displacement, target_count, target_type, handle);
  }
  return guarded("MPI_Put", handle, [&]() FARSIDE_INLINED {
    with_size(plain.type->data.size * static_cast<std::size_t>(count),
              [&](std::size_t bytes)
                  FARSIDE_INLINED { plain.view->put(origin, bytes, plain.target); });
  });
}

template <class Count>
[[gnu::always_inline]] inline int get(void* origin, Count count, MPI_Datatype type, int rank,
                                      MPI_Aint displacement, Count target_count,
                                      MPI_Datatype target_type, MPI_Win handle) noexcept {
  Plain plain;
  if (type != target_type || count != target_count || !is_plain_count(count) || origin == nullptr ||
      !is_plain(handle, type, rank, displacement, plain)) [[unlikely]] {
    return general::get(origin, count, type, rank, displacement, target_count, target_type, handle);
  }
  return guarded("MPI_Get", handle, [&]() FARSIDE_INLINED {
    with_size(plain.type->data.size * static_cast<std::size_t>(count),
              [&](std::size_t bytes)
                  FARSIDE_INLINED { plain.view->get(origin, bytes, plain.target); });
  });
}

template <class Count>
[[gnu::always_inline]] inline int
accumulate(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
           Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win handle) noexcept {
  Plain plain;
  if (op != MPI_SUM || type != target_type || count != 1 || target_count != 1 ||
      origin == nullptr || !is_plain(handle, type, rank, displacement, plain) ||
      plain.type->word == 0) [[unlikely]] {
    return general::accumulate(origin, count, type, rank, displacement, target_count, target_type,
                               op, handle);
  }
  return guarded("MPI_Accumulate", handle, [&]() FARSIDE_INLINED {
    with_word(plain.type->word, [&](ElementType element) FARSIDE_INLINED {
      plain.view->accumulate(Op::sum, element, origin, 1, plain.target);
    });
  });
}

[[gnu::always_inline]] inline int fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                               int rank, MPI_Aint displacement, MPI_Op op,
                                               MPI_Win handle) noexcept {
  Plain plain;
  const auto add = [&](ElementType element) FARSIDE_INLINED {
    return plain.view->try_fetch(Op::sum, element, origin, result, plain.target);
  };
  if (op == MPI_SUM && result != nullptr && is_plain(handle, type, rank, displacement, plain) &&
      plain.type->word != 0 && with_word(plain.type->word, add)) [[likely]] {
    return MPI_SUCCESS;
  }
  return general::fetch_and_op(origin, result, type, rank, displacement, op, handle);
}

[[gnu::always_inline]] inline int compare_and_swap(const void* origin, const void* compare,
                                                   void* result, MPI_Datatype type, int rank,
                                                   MPI_Aint displacement, MPI_Win handle) noexcept {
  Plain plain;
  const auto swap = [&](ElementType element) FARSIDE_INLINED {
    return plain.view->try_compare_swap(element, compare, origin, result, plain.target);
  };
  if (is_plain(handle, type, rank, displacement, plain) && plain.type->word != 0 &&
      with_word(plain.type->word, swap)) [[likely]] {
    return MPI_SUCCESS;
  }
  return general::compare_and_swap(origin, compare, result, type, rank, displacement, handle);
}

template <Completion completion>
[[gnu::always_inline]] inline int flush(int rank, MPI_Win handle) noexcept {
  Window* const window = windows.peek(handle);
  if (window == nullptr || !window->epochs().is_locked(rank)) [[unlikely]] {
    return general::flush<completion>(rank, handle);
  }
  return guarded(general::flush_name<completion>, handle,
                 [&]() FARSIDE_INLINED { general::flush_locked<completion>(*window, rank); });
}

[[gnu::always_inline]] inline int lock(int type, int rank, int assertions,
                                       MPI_Win handle) noexcept {
  Window* const window = windows.peek(handle);
  if (window == nullptr || type != MPI_LOCK_EXCLUSIVE || assertions != 0 || !window->has_locks())
      [[unlikely]] {
    return general::lock(type, rank, assertions, handle);
  }
  Epochs::Mark* const mark = window->epochs().mark_to_lock(rank);
  if (mark == nullptr) [[unlikely]] {
    return general::lock(MPI_LOCK_EXCLUSIVE, rank, 0, handle);
  }
  return guarded("MPI_Win_lock", handle,
                 [&]() FARSIDE_INLINED { window->epochs().lock(window->native(), rank, *mark); });
}

[[gnu::always_inline]] inline int unlock(int rank, MPI_Win handle) noexcept {
  Window* const window = windows.peek(handle);
  if (window == nullptr || !window->epochs().try_end_lock(rank)) [[unlikely]] {
    return general::unlock(rank, handle);
  }
  return guarded("MPI_Win_unlock", handle, [&]() FARSIDE_INLINED {
    window->native().unlock(rank);
    count_call();
  });
}

#undef FARSIDE_INLINED

} // namespace call
} // namespace farside::mpi
