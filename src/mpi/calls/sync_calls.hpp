#pragma once

// MPI's calls on a window that move no data.

#include "mpi/calls/entry.hpp"
#include "mpi/progress.hpp"

#include <mpi.h>

namespace farside::mpi::call {

/// For `count_call`.
inline constexpr int spin_weight = 32;

template <Completion completion, Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int flush(int rank, MPI_Win handle) {
  constexpr bool remote = completion == Completion::remote;
  constexpr const char* name = remote ? "MPI_Win_flush" : "MPI_Win_flush_local";
  if constexpr (form == Form::short_cut) {
    Window* const window = plain_windows.peek(handle);
    if (window == nullptr || !window->epochs().is_locked(rank)) [[unlikely]] {
      return out_of_line<flush<completion, Form::general, Host>>(rank, handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      remote ? window->native().flush(rank) : window->native().flush_local(rank);
      count_call();
    });
  } else {
    const auto body = [&](Window& window) {
      if (window.epochs().is_locked(rank)) {
        window.views().flush(rank, completion);
        count_call();
      } else if (rank != MPI_PROC_NULL) {
        window.epochs().refuse_unlocked(rank);
      }
    };
    return on_window<Host>(name, handle, body, rank, handle);
  }
}

template <Completion completion, Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int flush_all(MPI_Win handle) {
  constexpr bool remote = completion == Completion::remote;
  constexpr const char* name = remote ? "MPI_Win_flush_all" : "MPI_Win_flush_local_all";
  if constexpr (form == Form::short_cut) {
    Window* const window = plain_windows.peek(handle);
    if (window == nullptr || !window->epochs().is_any_locked()) [[unlikely]] {
      return out_of_line<flush_all<completion, Form::general, Host>>(handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      remote ? window->native().flush() : window->native().flush_local();
      count_call();
    });
  } else {
    const auto body = [](Window& window) {
      if (!window.epochs().is_any_locked()) [[unlikely]] {
        refuse(MPI_ERR_RMA_SYNC, "no rank is locked; call MPI_Win_lock or MPI_Win_lock_all first");
      }
      window.views().flush_all(completion);
      count_call();
    };
    return on_window<Host>(name, handle, body, handle);
  }
}

template <class Host = void> int sync(MPI_Win handle) {
  const auto body = [](Window& window) {
    // The native call also serves other ranks, and yields if cores are short.
    if (window.is_all_mapped() && calls_until_progress >= spin_weight) {
      NativeWindow::order_memory();
    } else {
      window.native().sync();
    }
    count_call(spin_weight);
  };
  return on_window<Host>("MPI_Win_sync", handle, body, handle);
}

template <class Host = void> int fence(int assertions, MPI_Win handle) {
  const auto body = [&](Window& window) {
    window.epochs().fence(assertions);
    count_call();
  };
  return on_window<Host>("MPI_Win_fence", handle, body, assertions, handle);
}

template <Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int lock(int type, int rank, int assertions, MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Window* const window = plain_windows.peek(handle);
    if (window == nullptr || type != MPI_LOCK_EXCLUSIVE || assertions != 0) [[unlikely]] {
      return out_of_line<lock<Form::general, Host>>(type, rank, assertions, handle);
    }
    Epochs::Mark* const mark = window->epochs().mark_to_lock(rank);
    if (mark == nullptr) [[unlikely]] {
      return out_of_line<lock<Form::general, Host>>(MPI_LOCK_EXCLUSIVE, rank, 0, handle);
    }
    return guarded("MPI_Win_lock", handle, [&]() FARSIDE_INLINED {
      window->epochs().lock(window->native(), rank, LockMode::exclusive, *mark);
    });
  } else {
    const auto body = [&](Window& window) { window.epochs().lock(type, rank, assertions); };
    return on_window<Host>("MPI_Win_lock", handle, body, type, rank, assertions, handle);
  }
}

template <Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int unlock(int rank, MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Window* const window = plain_windows.peek(handle);
    if (window == nullptr || !window->epochs().try_end_lock(rank)) [[unlikely]] {
      return out_of_line<unlock<Form::general, Host>>(rank, handle);
    }
    return guarded("MPI_Win_unlock", handle, [&]() FARSIDE_INLINED {
      window->native().unlock(rank);
      count_call();
    });
  } else {
    const auto body = [&](Window& window) {
      window.epochs().unlock(rank);
      count_call();
    };
    return on_window<Host>("MPI_Win_unlock", handle, body, rank, handle);
  }
}

inline int lock_all(int assertions, MPI_Win handle) {
  return on_window("MPI_Win_lock_all", handle,
                   [&](Window& window) { window.epochs().lock_all(assertions); });
}

inline int unlock_all(MPI_Win handle) {
  return on_window("MPI_Win_unlock_all", handle, [](Window& window) {
    window.epochs().unlock_all();
    count_call();
  });
}

inline int post(MPI_Group group, int assertions, MPI_Win handle) {
  return on_window("MPI_Win_post", handle, [&](Window& window) {
    window.epochs().post(window.ranks_of(group), assertions);
  });
}

inline int wait(MPI_Win handle) {
  return on_window("MPI_Win_wait", handle, [](Window& window) { window.epochs().wait(); });
}

inline int test(MPI_Win handle, int* flag) {
  return on_window("MPI_Win_test", handle, [&](Window& window) {
    int& ended = output(flag, "flag");
    ended = window.epochs().test() ? 1 : 0;
    count_call(spin_weight);
  });
}

inline int start(MPI_Group group, int assertions, MPI_Win handle) {
  return on_window("MPI_Win_start", handle, [&](Window& window) {
    window.epochs().start(window.ranks_of(group), assertions);
  });
}

inline int complete(MPI_Win handle) {
  return on_window("MPI_Win_complete", handle, [](Window& window) {
    window.epochs().complete();
    count_call();
  });
}

template <class Size> int attach(MPI_Win handle, void* base, Size size) {
  return on_window("MPI_Win_attach", handle,
                   [&](Window& window) { window.attach(base, static_cast<MPI_Aint>(size)); });
}

inline int detach(MPI_Win handle, const void* base) {
  return on_window("MPI_Win_detach", handle, [&](Window& window) { window.detach(base); });
}

template <class Size, class Unit>
int shared_query(MPI_Win handle, int rank, Size* size, Unit* unit, void* base) {
  return on_window("MPI_Win_shared_query", handle, [&](Window& window) {
    const SharedSegment segment = window.shared_segment(rank);
    output(size, "size") = static_cast<Size>(segment.size);
    output(unit, "disp_unit") = static_cast<Unit>(segment.unit);
    output(static_cast<void**>(base), "baseptr") = segment.base;
  });
}

} // namespace farside::mpi::call
