#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace farside::mpi {

/// A window's info keys and the values in effect. Other keys, and values that make no
/// sense, are ignored.
class Hints {
public:
  static constexpr std::array keys{"no_locks",
                                   "accumulate_ordering",
                                   "accumulate_ops",
                                   "mpi_accumulate_granularity",
                                   "farside_deferred_locks",
                                   "same_size",
                                   "same_disp_unit",
                                   "alloc_shared_noncontig",
                                   "mpi_minimum_memory_alignment",
                                   "acc_single_intrinsic",
                                   "accumulate_max_bytes",
                                   "mpi_memory_alloc_kinds"};

  enum class Moment { creation, later };

  /// Keys that describe the window's memory count only at its creation.
  void set(std::string_view key, std::string_view value, Moment moment);
  void set(MPI_Info info, Moment moment);
  /// `key` is one of `keys`.
  [[nodiscard]] const std::string& get(std::string_view key) const;

  [[nodiscard]] bool no_locks() const { return values_[locks] == "true"; }
  [[nodiscard]] bool deferred_locks() const { return values_[deferral] == "true"; }
  [[nodiscard]] bool ordered() const { return values_[ordering] != "none"; }
  [[nodiscard]] bool contiguous() const { return values_[noncontiguous] == "false"; }
  [[nodiscard]] std::size_t alignment() const { return std::stoull(values_[minimum_alignment]); }
  /// Whether the program has said, in Open MPI's words or MPICH's, that it accumulates only words.
  [[nodiscard]] bool single_atomics() const {
    return values_[single_intrinsic] == "true" || std::stoull(values_[longest_accumulate]) <= 8;
  }

private:
  enum Key : std::size_t {
    locks,
    ordering,
    operations,
    granularity,
    deferral,
    same_size, // this key and those below are fixed at creation
    same_unit,
    noncontiguous,
    minimum_alignment,
    single_intrinsic,
    longest_accumulate,
    memory_kinds,
  };

  std::array<std::string, keys.size()> values_{
      "false", "rar,raw,war,waw", "same_op_no_op", "0",  "false",
      "false", "false",           "false",         "64", "false",
      "-1",    "mpi,system"};
};

} // namespace farside::mpi
