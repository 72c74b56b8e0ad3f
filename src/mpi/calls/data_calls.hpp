#pragma once

// MPI's ten data calls. `Count` is int, or MPI_Count for the large-count forms. `Request` is
// nothing, or MPI_Request* for the request-based forms. `Host` is for `on_window`.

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

/// Calls `body` with the unsigned integer type of `word` bytes, as a constant.
template <class Body> [[gnu::always_inline]] inline auto with_word(std::size_t word, Body body) {
  if (word == 8) [[likely]] {
    return body(ElementType::uint64);
  }
  return word == 4   ? body(ElementType::uint32)
         : word == 2 ? body(ElementType::uint16)
                     : body(ElementType::uint8);
}

/// MPI_Put and MPI_Get.
template <Action action, class Count, Form form = Form::short_cut, class Host = void,
          class... Request>
[[gnu::always_inline]] inline int
copy(std::conditional_t<action == Action::put, const void*, void*> origin, Count count,
     MPI_Datatype type, int rank, MPI_Aint displacement, Count target_count,
     MPI_Datatype target_type, MPI_Win handle, Request... request) {
  constexpr bool puts = action == Action::put;
  constexpr bool at_once = sizeof...(Request) == 0;
  constexpr const char* name =
      puts ? (at_once ? "MPI_Put" : "MPI_Rput") : (at_once ? "MPI_Get" : "MPI_Rget");
  const auto is_unusual = [&](Plain& plain) FARSIDE_INLINED {
    return type != target_type || count != target_count || !is_plain_count(count) ||
           origin == nullptr || !is_plain<form>(handle, type, rank, displacement, plain);
  };
  const auto move = [&](const RawView& view, const Plain& plain) FARSIDE_INLINED {
    with_size(plain.type->data.size * static_cast<std::size_t>(count),
              [&](std::size_t bytes) FARSIDE_INLINED {
                if constexpr (puts) {
                  view.put(origin, bytes, plain.target);
                } else {
                  view.get(origin, bytes, plain.target);
                }
              });
  };
  if constexpr (form == Form::short_cut && at_once) {
    Plain plain;
    if (is_unusual(plain)) [[unlikely]] {
      return out_of_line<copy<action, Count, Form::general, Host>>(
          origin, count, type, rank, displacement, target_count, target_type, handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED { move(plain.window->native(), plain); });
  } else {
    const auto body = [&](Window& window) FARSIDE_INLINED {
      if (Plain plain; at_once && window.is_attended() && !is_unusual(plain)) {
        return move(window.view(rank, origin, nullptr), plain);
      }
      mpi::copy(window, action, {origin, count, type},
                {rank, displacement, target_count, target_type}, completer_of(name, request...));
    };
    return on_window<Host>(name, handle, body, origin, count, type, rank, displacement,
                           target_count, target_type, handle, request...);
  }
}

/// What the accumulating calls share. `result` counts only if the call `fetches`. Arrays of one
/// predefined type go straight to the native call, since ARMCI moves all its data that way.
/// `general` is `on_window` with the call's own arguments.
template <bool fetches, class Count, class General, class... Request>
[[gnu::always_inline]] inline int update(const char* name, MPI_Win handle, Buffer origin,
                                         Buffer result, Target target, MPI_Op op, General general,
                                         Request... request) {
  const auto matches = [&](Buffer buffer) FARSIDE_INLINED {
    return buffer.type == target.type && buffer.count == target.count && buffer.address != nullptr;
  };
  const auto is_usual = [&]<Form form>(Plain& plain) FARSIDE_INLINED {
    return sizeof...(Request) == 0 && ((fetches && op == MPI_NO_OP) || matches(origin)) &&
           (!fetches || matches(result)) &&
           is_plain<form>(handle, target.type, target.rank, target.displacement, plain) &&
           is_plain_op(op, plain) && (fetches || plain.op != Op::no_op) &&
           is_plain_count(static_cast<Count>(target.count));
  };
  const auto apply = [&](const RawView& view, const Plain& plain) FARSIDE_INLINED {
    const auto count = static_cast<std::size_t>(target.count);
    if constexpr (fetches) {
      view.get_accumulate(plain.op, plain.element, origin.address,
                          const_cast<void*>(result.address), count, plain.target);
    } else {
      view.accumulate(plain.op, plain.element, origin.address, count, plain.target);
    }
  };
  if (Plain plain; is_usual.template operator()<Form::short_cut>(plain)) {
    return guarded(name, handle, [&]() FARSIDE_INLINED { apply(plain.window->native(), plain); });
  }
  return general([&](Window& window) FARSIDE_INLINED {
    if (Plain plain; window.is_attended() && is_usual.template operator()<Form::general>(plain)) {
      const void* const source = plain.op != Op::no_op ? origin.address : nullptr;
      return apply(window.view(target.rank, source, result.address), plain);
    }
    // Copies, so that only this branch needs them in memory.
    const Buffer fetched{result};
    mpi::accumulate(window, Buffer{origin}, fetches ? &fetched : nullptr, Target{target}, op,
                    completer_of(name, request...));
  });
}

template <class Count, Form form = Form::short_cut, class Host = void, class... Request>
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
      return out_of_line<accumulate<Count, Form::general, Host>>(
          origin, count, type, rank, displacement, target_count, target_type, op, handle);
    }
    return guarded(name, handle, [&]() FARSIDE_INLINED {
      with_word(plain.type->word, [&](ElementType element) FARSIDE_INLINED {
        plain.window->native().accumulate(Op::sum, element, origin, 1, plain.target);
      });
    });
  } else {
    const auto general = [&](auto body) FARSIDE_INLINED {
      return on_window<Host>(name, handle, body, origin, count, type, rank, displacement,
                             target_count, target_type, op, handle, request...);
    };
    return update<false, Count>(name, handle, {origin, count, type}, {},
                                {rank, displacement, target_count, target_type}, op, general,
                                request...);
  }
}

template <class Count, class Host = void, class... Request>
int get_accumulate(const void* origin, Count count, MPI_Datatype type, void* result,
                   Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
                   Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win handle,
                   Request... request) {
  constexpr const char* name =
      sizeof...(Request) == 0 ? "MPI_Get_accumulate" : "MPI_Rget_accumulate";
  const auto general = [&](auto body) FARSIDE_INLINED {
    return on_window<Host>(name, handle, body, origin, count, type, result, result_count,
                           result_type, rank, displacement, target_count, target_type, op, handle,
                           request...);
  };
  return update<true, Count>(
      name, handle, {origin, count, type}, {result, result_count, result_type},
      {rank, displacement, target_count, target_type}, op, general, request...);
}

template <Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int fetch_and_op(const void* origin, void* result, MPI_Datatype type,
                                               int rank, MPI_Aint displacement, MPI_Op op,
                                               MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Plain plain;
    const auto add = [&](ElementType element) FARSIDE_INLINED {
      return plain.window->native().try_fetch(Op::sum, element, origin, result, plain.target);
    };
    if (op == MPI_SUM && result != nullptr && is_plain(handle, type, rank, displacement, plain) &&
        plain.type->word != 0 && with_word(plain.type->word, add)) [[likely]] {
      return MPI_SUCCESS;
    }
    return out_of_line<fetch_and_op<Form::general, Host>>(origin, result, type, rank, displacement,
                                                          op, handle);
  } else {
    constexpr const char* name = "MPI_Fetch_and_op";
    const auto general = [&](auto body) FARSIDE_INLINED {
      return on_window<Host>(name, handle, body, origin, result, type, rank, displacement, op,
                             handle);
    };
    return update<true, int>(name, handle, {origin, 1, type}, {result, 1, type},
                             {rank, displacement, 1, type}, op, general);
  }
}

template <Form form = Form::short_cut, class Host = void>
[[gnu::always_inline]] inline int compare_and_swap(const void* origin, const void* compare,
                                                   void* result, MPI_Datatype type, int rank,
                                                   MPI_Aint displacement, MPI_Win handle) {
  if constexpr (form == Form::short_cut) {
    Plain plain;
    const auto swap = [&](ElementType element) FARSIDE_INLINED {
      return plain.window->native().try_compare_swap(element, compare, origin, result,
                                                     plain.target);
    };
    if (is_plain(handle, type, rank, displacement, plain) && plain.type->word != 0 &&
        with_word(plain.type->word, swap)) [[likely]] {
      return MPI_SUCCESS;
    }
    return out_of_line<compare_and_swap<Form::general, Host>>(origin, compare, result, type, rank,
                                                              displacement, handle);
  } else {
    const auto body = [&](Window& window) {
      mpi::compare_and_swap(window, origin, compare, result, {rank, displacement, 1, type});
    };
    return on_window<Host>("MPI_Compare_and_swap", handle, body, origin, compare, result, type,
                           rank, displacement, handle);
  }
}

} // namespace farside::mpi::call
