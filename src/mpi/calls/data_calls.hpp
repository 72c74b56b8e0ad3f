#pragma once

// MPI's ten data calls. `Count` is int, or MPI_Count for the large-count forms. `Request` is
// nothing, or MPI_Request* for the request-based forms.

#include "mpi/calls/entry.hpp"
#include "mpi/calls/plain.hpp"
#include "mpi/calls/transfer.hpp"

#include <mpi.h>

#include <cstddef>
#include <type_traits>

namespace farside::mpi::call {

inline Completer completer_of(const char* /*call*/) { return {}; }
inline Completer completer_of(const char* call, MPI_Request* request) {
  output(request, "request") = MPI_REQUEST_NULL;
  return {call, request};
}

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

/// MPI_Put and MPI_Get.
template <Action action, class Count, Form form = Form::short_cut, class... Request>
[[gnu::always_inline]] inline int
copy(std::conditional_t<action == Action::put, const void*, void*> origin, Count count,
     MPI_Datatype type, int rank, MPI_Aint displacement, Count target_count,
     MPI_Datatype target_type, MPI_Win handle, Request... request) {
  constexpr bool puts = action == Action::put;
  constexpr bool at_once = sizeof...(Request) == 0;
  constexpr const char* name =
      puts ? (at_once ? "MPI_Put" : "MPI_Rput") : (at_once ? "MPI_Get" : "MPI_Rget");
  if constexpr (form == Form::short_cut && at_once) {
    Plain plain;
    if (type != target_type || count != target_count || !is_plain_count(count) ||
        origin == nullptr || !is_plain(handle, type, rank, displacement, plain)) [[unlikely]] {
      return out_of_line<copy<action, Count, Form::general>>(
          origin, count, type, rank, displacement, target_count, target_type, handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      with_size(plain.type->data.size * static_cast<std::size_t>(count),
                [&](std::size_t bytes) FARSIDE_INLINED {
                  if constexpr (puts) {
                    plain.view->put(origin, bytes, plain.target);
                  } else {
                    plain.view->get(origin, bytes, plain.target);
                  }
                });
    });
  } else {
    return on_window(name, handle, [&](Window& window) {
      mpi::copy(window, action, {origin, count, type},
                {rank, displacement, target_count, target_type}, completer_of(name, request...));
    });
  }
}

/// What the accumulating calls share. `result` counts only if the call `fetches`. Arrays of one
/// predefined type go straight to the native call, since ARMCI moves all its data that way.
template <bool fetches, class Count, class... Request>
[[gnu::always_inline]] inline int update(const char* name, MPI_Win handle, Buffer origin,
                                         Buffer result, Target target, MPI_Op op,
                                         Request... request) {
  const auto matches = [&](Buffer buffer) FARSIDE_INLINED {
    return buffer.type == target.type && buffer.count == target.count && buffer.address != nullptr;
  };
  if (Plain plain; sizeof...(Request) == 0 && ((fetches && op == MPI_NO_OP) || matches(origin)) &&
                   (!fetches || matches(result)) &&
                   is_plain(handle, target.type, target.rank, target.displacement, plain) &&
                   is_plain_op(op, plain) && (fetches || plain.op != Op::no_op) &&
                   is_plain_count(static_cast<Count>(target.count))) {
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      const auto count = static_cast<std::size_t>(target.count);
      if constexpr (fetches) {
        plain.view->get_accumulate(plain.op, plain.element, origin.address,
                                   const_cast<void*>(result.address), count, plain.target);
      } else {
        plain.view->accumulate(plain.op, plain.element, origin.address, count, plain.target);
      }
    });
  }
  // Copies, so that only this branch needs them in memory.
  return on_window(name, handle, [&](Window& window) FARSIDE_INLINED {
    const Buffer fetched{result};
    mpi::accumulate(window, Buffer{origin}, fetches ? &fetched : nullptr, Target{target}, op,
                    completer_of(name, request...));
  });
}

template <class Count, Form form = Form::short_cut, class... Request>
[[gnu::always_inline]] inline int accumulate(const void* origin, Count count, MPI_Datatype type,
                                             int rank, MPI_Aint displacement, Count target_count,
                                             MPI_Datatype target_type, MPI_Op op, MPI_Win handle,
                                             Request... request) {
  constexpr const char* name = sizeof...(Request) == 0 ? "MPI_Accumulate" : "MPI_Raccumulate";
  if constexpr (form == Form::short_cut && sizeof...(Request) == 0) {
    Plain plain;
    if (op != MPI_SUM || type != target_type || count != 1 || target_count != 1 ||
        origin == nullptr || !is_plain(handle, type, rank, displacement, plain) ||
        plain.type->word == 0) [[unlikely]] {
      return out_of_line<accumulate<Count, Form::general>>(origin, count, type, rank, displacement,
                                                           target_count, target_type, op, handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      with_word(plain.type->word, [&](ElementType element) FARSIDE_INLINED {
        plain.view->accumulate(Op::sum, element, origin, 1, plain.target);
      });
    });
  } else {
    return update<false, Count>(name, handle, {origin, count, type}, {},
                                {rank, displacement, target_count, target_type}, op, request...);
  }
}

template <class Count, class... Request>
int get_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                   Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
                   Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win handle,
                   Request... request) {
  return update<true, Count>(sizeof...(Request) == 0 ? "MPI_Get_accumulate" : "MPI_Rget_accumulate",
                             handle, {origin, count, type}, {result, result_count, result_type},
                             {rank, displacement, target_count, target_type}, op, request...);
}

template <Form form = Form::short_cut>
[[gnu::always_inline]] inline int fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                               int rank, MPI_Aint displacement, MPI_Op op,
                                               MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Plain plain;
    const auto add = [&](ElementType element) FARSIDE_INLINED {
      return plain.view->try_fetch(Op::sum, element, origin, result, plain.target);
    };
    if (op == MPI_SUM && result != nullptr && is_plain(handle, type, rank, displacement, plain) &&
        plain.type->word != 0 && with_word(plain.type->word, add)) [[likely]] {
      return MPI_SUCCESS;
    }
    return out_of_line<fetch_and_op<Form::general>>(origin, result, type, rank, displacement, op,
                                                    handle);
  } else {
    return update<true, int>("MPI_Fetch_and_op", handle, {origin, 1, type}, {result, 1, type},
                             {rank, displacement, 1, type}, op);
  }
}

template <Form form = Form::short_cut>
[[gnu::always_inline]] inline int compare_and_swap(const void* origin, const void* compare,
                                                   void* result, MPI_Datatype type, int rank,
                                                   MPI_Aint displacement, MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Plain plain;
    const auto swap = [&](ElementType element) FARSIDE_INLINED {
      return plain.view->try_compare_swap(element, compare, origin, result, plain.target);
    };
    if (is_plain(handle, type, rank, displacement, plain) && plain.type->word != 0 &&
        with_word(plain.type->word, swap)) [[likely]] {
      return MPI_SUCCESS;
    }
    return out_of_line<compare_and_swap<Form::general>>(origin, compare, result, type, rank,
                                                        displacement, handle);
  } else {
    return on_window("MPI_Compare_and_swap", handle, [&](Window& window) {
      mpi::compare_and_swap(window, origin, compare, result, {rank, displacement, 1, type});
    });
  }
}

} // namespace farside::mpi::call
