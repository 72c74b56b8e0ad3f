#pragma once

// On a team these return 0, or 1 on all its PEs after a message. On an active set, which has no
// error return, they end the job instead.

#include "shmem/calls/call.hpp"

#include <farside/element.hpp>

#include <variant>

namespace farside::shmem {

struct ActiveSet {
  int start;
  int log_stride;
  int size;
  const long* work_array;
};

/// A collective routine, and who takes part.
struct Party {
  const char* call;
  std::variant<shmem_team_t, ActiveSet> members;
};

template <class T> inline constexpr ElementType element_of = element_type_of<T>();
__extension__ template <>
inline constexpr ElementType element_of<float _Complex> = ElementType::complex_float32;
__extension__ template <>
inline constexpr ElementType element_of<double _Complex> = ElementType::complex_float64;

void barrier_all(const char* call) noexcept;
void sync_all(const char* call) noexcept;
int barrier(const Party& party) noexcept;
int sync(const Party& party) noexcept;

/// `bytes` is the share of one PE.
int alltoall(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept;
int alltoalls(const Party& party, void* dest, const void* source, Blocks share) noexcept;
int broadcast(const Party& party, void* dest, const void* source, std::size_t bytes,
              int root) noexcept;
int collect(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept;
int fcollect(const Party& party, void* dest, const void* source, std::size_t bytes) noexcept;

int reduce(const Party& party, Op op, ElementType type, void* dest, const void* source,
           std::size_t count) noexcept;
enum class Scan : std::uint8_t { inclusive, exclusive };
int scan(const Party& party, Scan kind, ElementType type, void* dest, const void* source,
         std::size_t count) noexcept;

} // namespace farside::shmem
