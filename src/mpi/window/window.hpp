#pragma once

#include "mpi/handle_map.hpp"
#include "mpi/window/epochs.hpp"
#include "mpi/window/hints.hpp"
#include "mpi/window/native_window.hpp"

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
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
  /// MPI_WIN_FLAVOR_CREATE. `prepare` has all of a route's own steps that may fail, `enroll` among
  /// them. Pass it by std::ref, which allocates nothing. Whoever frees the window deletes it.
  static Window& create(const Attributes& wanted, MPI_Info info, MPI_Comm communicator,
                        const std::function<void(Window&)>& prepare);
  /// Local: all but the native window.
  Window(const Attributes& wanted, MPI_Info info, MPI_Comm communicator, int ranks);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Lists the window in `windows` for as long as it lives.
  void enroll(MPI_Win handle);
  [[nodiscard]] MPI_Win handle() const noexcept { return handle_; }

  /// Collective, and ends any epoch. Whether or not it throws, only the attributes, the group and
  /// the hints may be used afterwards.
  void free();

  [[nodiscard]] const NativeWindow& native() const noexcept { return native_; }
  [[nodiscard]] Epochs& epochs() noexcept { return epochs_; }

  /// The quick half of `offset_of`. False if the ranks' units differ, and for an odd displacement.
  [[gnu::always_inline]] bool try_offset(MPI_Aint displacement,
                                         std::uint64_t& offset) const noexcept {
    std::int64_t product = 0;
    const bool overflows = __builtin_mul_overflow(displacement, common_unit_, &product);
    offset = static_cast<std::uint64_t>(product);
    return !overflows && (displacement | common_unit_) >= 0;
  }
  /// Negative only in a dynamic window, where the datatype may make up for it.
  [[nodiscard]] std::int64_t offset_of(int rank, MPI_Aint displacement) const {
    std::uint64_t offset = 0;
    return try_offset(displacement, offset) ? static_cast<std::int64_t>(offset)
                                            : scale(rank, displacement);
  }

  /// Whether every rank has all of the window mapped, so that nobody needs this one's help.
  [[nodiscard]] bool is_all_mapped() const noexcept { return all_mapped_; }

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
  void adopt(RawWindow native);
  [[nodiscard]] MPI_Aint unit_of(int rank) const;
  [[nodiscard]] std::int64_t scale(int rank, MPI_Aint displacement) const;
  void require_dynamic() const;

  NativeWindow native_;
  std::int64_t common_unit_ = -1; ///< negative if the ranks differ
  Epochs epochs_;
  bool all_mapped_ = false;

  MPI_Win handle_ = MPI_WIN_NULL;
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
