#pragma once

// These tests are plain MPI programs: they include and link nothing of farside's.

#include "support/ranks.hpp"

#include <gtest/gtest.h>
#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace farside::test {

using Word = std::int64_t;
using Words = std::vector<Word>;

inline int next_rank() { return (my_rank() + 1) % rank_count(); }
inline int previous_rank() { return (my_rank() + rank_count() - 1) % rank_count(); }

/// `count` words that differ from each other, and from those of any other `seed`.
Words pattern(int seed, std::size_t count);

/// Whether this run is by the osc route, where Open MPI checks some arguments itself.
bool by_osc();

enum class Memory { allocated, malloced, alloc_mem, dynamic };
inline constexpr std::array all_memories{Memory::allocated, Memory::malloced, Memory::alloc_mem,
                                         Memory::dynamic};
std::string name_of(const testing::TestParamInfo<Memory>& memory);

/// A zeroed window on MPI_COMM_WORLD, with a unit of one byte.
class TestWindow {
public:
  TestWindow(Memory memory, std::size_t bytes, MPI_Info info = MPI_INFO_NULL);
  TestWindow(const TestWindow&) = delete;
  TestWindow& operator=(const TestWindow&) = delete;
  ~TestWindow();

  operator MPI_Win() const { return handle_; }
  /// The displacement of a byte of `rank`'s memory.
  [[nodiscard]] MPI_Aint at(int rank, std::size_t byte = 0) const;
  template <class T = Word> [[nodiscard]] std::span<T> local() const {
    return {static_cast<T*>(base_), bytes_ / sizeof(T)};
  }
  template <class T = Word> [[nodiscard]] std::vector<T> contents() const {
    return {local<T>().begin(), local<T>().end()};
  }

  /// Collective. Runs `work` under MPI_Win_lock_all, between barriers.
  void locked(const std::function<void()>& work) const;

private:
  Memory memory_;
  std::size_t bytes_;
  void* base_ = nullptr;
  std::vector<MPI_Aint> starts_;
  MPI_Win handle_ = MPI_WIN_NULL;
};

inline void put(const Word& value, int rank, const TestWindow& window, std::size_t word = 0) {
  MPI_Put(&value, 1, MPI_INT64_T, rank, window.at(rank, 8 * word), 1, MPI_INT64_T, window);
}

/// Frees a handle when it goes out of scope.
template <class Handle, int (*free)(Handle*)> class Owned {
public:
  explicit Owned(Handle handle) : handle_{handle} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { free(&handle_); }
  operator Handle() const { return handle_; }

private:
  Handle handle_;
};
using Type = Owned<MPI_Datatype, MPI_Type_free>;
using Group = Owned<MPI_Group, MPI_Group_free>;
using Info = Owned<MPI_Info, MPI_Info_free>;

/// Calls one of MPI's type constructors, and commits the result.
template <class Constructor, class... Arguments>
Type make_type(Constructor constructor, Arguments... arguments) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  constructor(arguments..., &type);
  MPI_Type_commit(&type);
  return Type{type};
}
Group group_of(const std::vector<int>& world_ranks);
Info info_of(std::initializer_list<std::pair<const char*, const char*>> entries);
/// What MPI_Win_get_info reports for `key`, or "absent".
std::string hint(MPI_Win window, const char* key);
/// Its integer handle, turned back.
inline MPI_Win by_way_of_fortran(MPI_Win window) {
#if defined(OPEN_MPI) || defined(MPICH)
  return MPI_Win_f2c(MPI_Win_c2f(window));
#else
  return MPI_Win_fromint(MPI_Win_toint(window));
#endif
}

/// `call` returns a code of `error_class`, and prints something with `phrase` in it.
testing::AssertionResult fails(int error_class, const std::function<int()>& call,
                               const std::string& phrase = {});

} // namespace farside::test
