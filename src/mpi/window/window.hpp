#pragma once

#include "mpi/handle_map.hpp"
#include "mpi/window/epochs.hpp"
#include "mpi/window/hints.hpp"
#include "mpi/window/native_window.hpp"
#include "mpi/window/views.hpp"

#include <mpi.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace farside::mpi {

/// The values of MPI's predefined window attributes.
struct Attributes {
  int flavor = MPI_WIN_FLAVOR_DYNAMIC;
  void* base = nullptr;
  MPI_Aint size = 0;
  MPI_Aint unit = 1;
  /// No attribute: whether the route can hand the window to the host if it is for device memory.
  bool host_can_take = false;
  /// Nor this: whether only the host hears of the window's name.
  bool host_has_name = false;
};

/// The class of the Failure with which all ranks refuse a window that is for device memory on any.
inline constexpr int device_window_class = MPI_ERR_UNSUPPORTED_OPERATION;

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
  Window(const Attributes& wanted, MPI_Info info, MPI_Comm communicator, const Team& team);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Lists the window in `windows` for as long as it lives.
  void enroll(MPI_Win handle);
  /// Takes over the name that the host has for it. The osc route does not see MPI_Win_set_name.
  void learn_name() const;
  [[nodiscard]] MPI_Win handle() const noexcept { return handle_; }

  /// Collective, and ends any epoch. Whether or not it throws, only the attributes, the group and
  /// the hints may be used afterwards.
  void free();

  [[nodiscard]] const NativeWindow& native() const noexcept { return native_; }
  [[nodiscard]] Epochs& epochs() noexcept { return epochs_; }
  [[nodiscard]] const Views& views() const noexcept { return views_; }

  /// Whether its operations need more than the short cuts do: a look at their buffers, or a choice
  /// of context.
  [[nodiscard]] bool is_attended() const noexcept { return is_attended_; }
  /// What carries an operation to `rank`, given the first byte of each buffer that it has.
  [[gnu::always_inline]] const RawView& view(int rank, const void* source, const void* result) {
    return is_attended_ ? attend(rank, source, result) : native_;
  }
  /// Throws if a buffer that starts there is in device memory.
  void require_host_buffer(const void* address) const;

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

  /// Whether the checking mode holds its operations, so that none ends at once.
  [[nodiscard]] bool is_checked() const noexcept { return is_checked_; }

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
  /// The kinds of host memory that the program has promised to keep to. Empty if it has not.
  [[nodiscard]] const std::string& asserted_kinds() const noexcept { return asserted_kinds_; }

private:
  void adopt(RawWindow native);
  const RawView& attend(int rank, const void* source, const void* result);
  [[nodiscard]] MPI_Aint unit_of(int rank) const;
  [[nodiscard]] std::int64_t scale(int rank, MPI_Aint displacement) const;
  void require_dynamic() const;

  NativeWindow native_;
  std::int64_t common_unit_ = -1; ///< negative if the ranks differ
  Epochs epochs_;
  bool all_mapped_ = false;
  bool is_attended_ = false;
  bool checks_buffers_ = false;
  bool is_checked_ = false;
  Views views_{native_};

  MPI_Win handle_ = MPI_WIN_NULL;
  Attributes attributes_;
  int unit_attribute_;
  int model_attribute_ = MPI_WIN_UNIFIED;
  MPI_Group group_ = MPI_GROUP_NULL;
  mutable std::mutex hints_mutex_;
  Hints hints_;
  std::string asserted_kinds_;
};

/// Owns the windows. Those that a program never frees stay here, since destroying one is
/// collective.
extern HandleMap<MPI_Win, Window, true> windows;
/// Those of them that are not attended. The short cuts look only here, and so pay nothing for the
/// others.
extern HandleMap<MPI_Win, Window, true> plain_windows;

/// Set for good once a window has been left to the host.
extern std::atomic<bool> host_has_windows;
[[gnu::cold, gnu::noinline]] bool is_unlisted(MPI_Win handle) noexcept;
/// Whether calls on `handle` go to the host, which then also judges one that is no window's.
[[gnu::always_inline]] inline bool is_hosts(MPI_Win handle) noexcept {
  return host_has_windows.load(std::memory_order_relaxed) && is_unlisted(handle);
}

} // namespace farside::mpi
