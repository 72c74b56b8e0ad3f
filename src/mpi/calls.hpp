#pragma once

// MPI's calls on a window, with MPI's own signatures: one route exports them, and the other puts
// them in Open MPI's table. `Count` is int, or MPI_Count for the large-count forms.

#include "mpi/entry.hpp"
#include "mpi/fast_calls.hpp"
#include "mpi/plain.hpp"
#include "mpi/progress.hpp"
#include "mpi/transfer.hpp"

#include <mpi.h>

namespace farside::mpi::call {

template <class Count>
int get_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                   Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
                   Count target_count, MPI_Datatype target_type, MPI_Op op,
                   MPI_Win handle) noexcept {
  const bool source_fits =
      op == MPI_NO_OP || (origin != nullptr && type == target_type && count == target_count);
  if (Plain plain; source_fits && result != nullptr && result_type == target_type &&
                   result_count == target_count && is_plain_count(target_count) &&
                   is_plain(handle, target_type, rank, displacement, plain) &&
                   is_plain_op(op, plain)) {
    return guarded("MPI_Get_accumulate", handle, [&] {
      plain.view->get_accumulate(plain.op, plain.element, origin, result,
                                 static_cast<std::size_t>(target_count), plain.target);
    });
  }
  return on_window("MPI_Get_accumulate", handle, [&](Window& window) {
    const Buffer fetched{result, result_count, result_type};
    mpi::accumulate(window, {origin, count, type}, &fetched,
                    {rank, displacement, target_count, target_type}, op, {});
  });
}

template <class Body>
int with_request(const char* call, MPI_Win handle, MPI_Request* request, Body body) noexcept {
  return on_window(call, handle, [&](Window& window) {
    output(request, "request") = MPI_REQUEST_NULL;
    body(window, Completer{call, request});
  });
}

template <class Count>
int rput(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
         Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request) noexcept {
  return with_request("MPI_Rput", handle, request, [&](Window& window, Completer completer) {
    mpi::put(window, {origin, count, type}, {rank, displacement, target_count, target_type},
             completer);
  });
}

template <class Count>
int rget(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
         Count target_count, MPI_Datatype target_type, MPI_Win handle,
         MPI_Request* request) noexcept {
  return with_request("MPI_Rget", handle, request, [&](Window& window, Completer completer) {
    mpi::get(window, {origin, count, type}, {rank, displacement, target_count, target_type},
             completer);
  });
}

template <class Count>
int raccumulate(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win handle,
                MPI_Request* request) noexcept {
  return with_request("MPI_Raccumulate", handle, request, [&](Window& window, Completer completer) {
    mpi::accumulate(window, {origin, count, type}, nullptr,
                    {rank, displacement, target_count, target_type}, op, completer);
  });
}

template <class Count>
int rget_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                    Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
                    Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win handle,
                    MPI_Request* request) noexcept {
  return with_request(
      "MPI_Rget_accumulate", handle, request, [&](Window& window, Completer completer) {
        const Buffer fetched{result, result_count, result_type};
        mpi::accumulate(window, {origin, count, type}, &fetched,
                        {rank, displacement, target_count, target_type}, op, completer);
      });
}

/// For `count_call`.
inline constexpr int spin_weight = 32;

template <Completion completion> int flush_all(MPI_Win handle) noexcept {
  constexpr bool remote = completion == Completion::remote;
  return on_window(remote ? "MPI_Win_flush_all" : "MPI_Win_flush_local_all", handle,
                   [](Window& window) {
                     if (!window.epochs().is_any_locked()) [[unlikely]] {
                       refuse(MPI_ERR_RMA_SYNC,
                              "no rank is locked; call MPI_Win_lock or MPI_Win_lock_all first");
                     }
                     remote ? window.native().flush() : window.native().flush_local();
                     count_call();
                   });
}

inline int sync(MPI_Win handle) noexcept {
  return on_window("MPI_Win_sync", handle, [](Window& window) {
    // The native call also serves other ranks, and yields if cores are short.
    if (window.is_all_mapped() && calls_until_progress >= spin_weight) {
      NativeWindow::order_memory();
    } else {
      window.native().sync();
    }
    count_call(spin_weight);
  });
}

inline int fence(int assertions, MPI_Win handle) noexcept {
  return on_window("MPI_Win_fence", handle, [&](Window& window) {
    window.epochs().fence(assertions);
    count_call();
  });
}

inline int lock_all(int assertions, MPI_Win handle) noexcept {
  return on_window("MPI_Win_lock_all", handle, [&](Window& window) {
    window.require_locks();
    window.epochs().lock_all(assertions);
  });
}

inline int unlock_all(MPI_Win handle) noexcept {
  return on_window("MPI_Win_unlock_all", handle, [](Window& window) {
    window.epochs().unlock_all();
    count_call();
  });
}

inline int post(MPI_Group group, int assertions, MPI_Win handle) noexcept {
  return on_window("MPI_Win_post", handle, [&](Window& window) {
    window.epochs().post(window.ranks_of(group), assertions);
  });
}

inline int wait(MPI_Win handle) noexcept {
  return on_window("MPI_Win_wait", handle, [](Window& window) { window.epochs().wait(); });
}

inline int test(MPI_Win handle, int* flag) noexcept {
  return on_window("MPI_Win_test", handle, [&](Window& window) {
    int& ended = output(flag, "flag");
    ended = window.epochs().test() ? 1 : 0;
    count_call(spin_weight);
  });
}

inline int start(MPI_Group group, int assertions, MPI_Win handle) noexcept {
  return on_window("MPI_Win_start", handle, [&](Window& window) {
    window.epochs().start(window.ranks_of(group), assertions);
  });
}

inline int complete(MPI_Win handle) noexcept {
  return on_window("MPI_Win_complete", handle, [](Window& window) {
    window.epochs().complete();
    count_call();
  });
}

template <class Size> int attach(MPI_Win handle, void* base, Size size) noexcept {
  return on_window("MPI_Win_attach", handle,
                   [&](Window& window) { window.attach(base, static_cast<MPI_Aint>(size)); });
}

inline int detach(MPI_Win handle, const void* base) noexcept {
  return on_window("MPI_Win_detach", handle, [&](Window& window) { window.detach(base); });
}

template <class Size, class Unit>
int shared_query(MPI_Win handle, int rank, Size* size, Unit* unit, void* base) noexcept {
  return on_window("MPI_Win_shared_query", handle, [&](Window& window) {
    const SharedSegment segment = window.shared_segment(rank);
    output(size, "size") = static_cast<Size>(segment.size);
    output(unit, "disp_unit") = static_cast<Unit>(segment.unit);
    output(static_cast<void**>(base), "baseptr") = segment.base;
  });
}

} // namespace farside::mpi::call
