#pragma once

#include "mpi/epochs.hpp"
#include "mpi/handle_map.hpp"
#include "mpi/hints.hpp"
#include "mpi/native_window.hpp"

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace farside::mpi {

/// The values of MPI's predefined window attributes.
struct Attributes {
  int flavor = MPI_WIN_FLAVOR_DYNAMIC;
  void* base = nullptr;
  MPI_Aint size = 0;
  MPI_Aint unit = 1;
};

/// A rank's segment, as MPI_Win_shared_query gives it.
struct SharedSegment {
  void* base = nullptr;
  MPI_Aint size = 0;
  MPI_Aint unit = 1;
};

/// An MPI window: a native one, and what MPI adds to it.
class Window {
public:
  /// Collective, and fails on all ranks or on none. `wanted.base` counts only for
  /// MPI_WIN_FLAVOR_CREATE. `prepare` is for a route's own steps that may fail.
  static std::unique_ptr<Window> create(const Attributes& wanted, MPI_Info info,
                                        MPI_Comm communicator,
                                        const std::function<void()>& prepare = {});
  Window(RawWindow native, const Attributes& wanted, Hints hints, MPI_Comm communicator);

  /// Collective. Whether or not it throws, only `attributes` may be used afterwards.
  void free();

  [[nodiscard]] const NativeWindow& native() const noexcept { return native_; }
  [[nodiscard]] Epochs& epochs() noexcept { return epochs_; }

  /// The quick half of `offset_of`. False if the ranks' units differ, and for a bad displacement.
  [[gnu::always_inline]] bool try_offset(MPI_Aint displacement,
                                         std::uint64_t& offset) const noexcept {
    std::int64_t product = 0;
    const bool overflows = __builtin_mul_overflow(displacement, common_unit_, &product);
    offset = static_cast<std::uint64_t>(product);
    return !overflows && (displacement | common_unit_) >= 0;
  }
  [[nodiscard]] std::uint64_t offset_of(int rank, MPI_Aint displacement) const;

  /// Whether every rank has all of the window mapped, so that nobody needs this one's help.
  [[nodiscard]] bool is_all_mapped() const noexcept { return all_mapped_; }

  [[nodiscard]] bool has_locks() const noexcept {
    return !no_locks_.load(std::memory_order_relaxed);
  }
  void require_locks() const {
    if (!has_locks()) [[unlikely]] {
      refuse_locks();
    }
  }
  /// The window's ranks for the members of `group`.
  [[nodiscard]] std::vector<int> ranks_of(MPI_Group group) const;
  [[nodiscard]] MPI_Group group() const noexcept { return group_; }

  void attach(void* base, MPI_Aint size) const;
  void detach(const void* base) const;
  [[nodiscard]] SharedSegment shared_segment(int rank) const;

  [[nodiscard]] const Attributes& attributes() const noexcept { return attributes_; }
  /// Where MPI_Win_get_attr points for `key`. Null unless it is a predefined key.
  [[nodiscard]] void* attribute(int key) noexcept;

  [[nodiscard]] Hints hints() const;
  void set_hints(const Hints& hints);

private:
  [[noreturn]] static void refuse_locks();
  void require_dynamic() const;

  NativeWindow native_;
  std::int64_t common_unit_; ///< negative if the ranks differ
  Epochs epochs_;
  std::atomic<bool> no_locks_;
  bool all_mapped_ = false;

  Attributes attributes_;
  int unit_attribute_;
  int model_attribute_ = MPI_WIN_UNIFIED;
  MPI_Group group_ = MPI_GROUP_NULL;
  mutable std::mutex hints_mutex_;
  Hints hints_;
};

/// Owns the windows. Those that a program never frees stay here, since destroying one is
/// collective.
extern HandleMap<MPI_Win, Window, true> windows;

} // namespace farside::mpi
