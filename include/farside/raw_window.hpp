#pragma once

#include <farside/context.hpp>
#include <farside/export.h>
#include <farside/lock.hpp>
#include <farside/memory.hpp>
#include <farside/raw_view.hpp>
#include <farside/team.hpp>

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace farside {

enum class Flavor : std::uint8_t { allocated, created, shared, dynamic };

/// How the caller reaches a rank's segment.
enum class Path : std::uint8_t {
  direct,  ///< by load and store
  shm,     ///< by shared-memory messages and cross-memory attach
  network, ///< through OFI or UCX
};

/// The only atomics that a window will see.
struct DeclaredAtomics {
  std::vector<ElementType> types = {};
  std::vector<Op> ops = {};
  bool compare_swap = false;
};

struct WindowOptions {
  /// Appears in errors, stall reports and profiles.
  std::string name = {};
  /// Of each segment that farside allocates, in every mapping: a power of two, at least 64 in
  /// effect. The largest on a node holds. In a contiguous window only the first is aligned.
  std::size_t alignment = 64;
  /// Whether a shared window's segments follow one another. Any rank can turn that off.
  bool contiguous = true;
  /// Whether one context's atomics on one element apply in the order issued. Relaxing it speeds
  /// up NIC atomics; the other paths keep the order at no cost.
  bool ordered = true;
  /// Signal slots on each rank. The same on every rank.
  std::size_t signals = 16;
  /// Opts in to the NIC's atomics, which then serve all ranks, local ones too. It takes effect if
  /// the team spans nodes, every rank declares the same and every NIC itself can do it all: ask
  /// `uses_nic_atomics()`. Any other atomic is then an error.
  std::optional<DeclaredAtomics> nic_atomics = std::nullopt;
  /// This rank's displacement unit, for `unit()`. farside itself does not scale by it.
  std::size_t unit = 1;
  /// A check of the caller's own. If it throws on any rank, creation fails on all.
  std::function<void()> precondition = {};
  /// Lets a shared window span the nodes into which the settings `shm` and `pretend_nodes` split
  /// one host. The same on every rank.
  bool whole_host = false;
  /// Who pays once, on more than two nodes: if set, the first exclusive lock on each node asks
  /// rank 0; if not, the first `lock_all` that holds at once asks every node. The same on every
  /// rank.
  bool favors_lock_all = false;
  /// Lets `create` take a null base with a size: offsets are then this rank's addresses. That
  /// memory is not registered, so others reach it by batches, and an unmapped address crashes this
  /// rank.
  bool absolute = false;
  /// A hint that nearly all atomics are on single elements of 4 or 8 bytes. If every rank gives it
  /// and the NIC has atomics, the NIC applies those. Others still work, but take longer.
  bool favors_single_atomics = false;
  /// Lets ranks call remote functions on it. A fence then costs one more exchange, and no flush is
  /// inlined. The same on every rank.
  bool functions = false;
  /// A pointer to whatever they need here besides the segment, which `Site::state` gives them.
  std::any state = {};
  /// For `allocate`: takes no memory until `reserve` asks for it, as a Heap does for what it hands
  /// out. A card pins the whole segment, so there this has no effect.
  bool on_demand = false;
  /// For `allocate`: the segment goes on with the executable's global and static variables, where
  /// `globals()` says. See `share_globals`.
  bool globals = false;
};

namespace detail {

/// What a typed window holds, for messages and for the checking mode.
struct Elements {
  std::size_t bytes = 0;
  const char* signature = ""; ///< has the type's name

  template <class T> static constexpr Elements of() noexcept {
    return {sizeof(T), __PRETTY_FUNCTION__};
  }
};

} // namespace detail

/// Memory that a team exposes together, in bytes. It is open for access from its creation, which
/// is collective and either succeeds on every rank or throws the same Error on every rank.
class FARSIDE_API RawWindow : public RawView {
public:
  /// Zeroed memory. Sizes may differ between ranks, and may be 0.
  [[nodiscard]] static RawWindow allocate(const Team& team, std::size_t bytes,
                                          const WindowOptions& options = {});
  /// The same for a team on one node, with the segments side by side.
  [[nodiscard]] static RawWindow allocate_shared(const Team& team, std::size_t bytes,
                                                 const WindowOptions& options = {});
  /// Over the caller's memory, which must outlive the window.
  [[nodiscard]] static RawWindow create(const Team& team, void* base, std::size_t bytes,
                                        const WindowOptions& options = {});
  /// Without memory until `attach`.
  [[nodiscard]] static RawWindow create_dynamic(const Team& team,
                                                const WindowOptions& options = {});

  RawWindow() noexcept = default;
  RawWindow(RawWindow&& other) noexcept;
  /// Collective if this one holds a window, which it frees first.
  RawWindow& operator=(RawWindow&& other) noexcept;
  RawWindow(const RawWindow&) = delete;
  RawWindow& operator=(const RawWindow&) = delete;
  /// Frees, and prints any error. While an exception unwinds, it revokes the window instead.
  ~RawWindow();

  /// Collective. Completes all operations. The window is empty afterwards, even if this throws.
  void free();
  /// Local. Every rank's calls on the window, those that wait now included, throw `revoked`.
  void revoke() const;

  explicit operator bool() const noexcept { return state_ != nullptr; }
  [[nodiscard]] Team team() const;
  [[nodiscard]] Flavor flavor() const;
  [[nodiscard]] Path path(int rank) const;
  [[nodiscard]] bool uses_nic_atomics() const;
  /// The bytes of a rank's segment; 0 in a dynamic window.
  [[nodiscard]] std::size_t size(int rank) const;
  [[nodiscard]] std::size_t unit(int rank) const;
  /// The unit if all ranks gave the same, else 0.
  [[nodiscard]] std::size_t common_unit() const;
  [[nodiscard]] std::span<std::byte> local() const;
  /// A rank's segment for plain loads and stores. Empty if it is not mapped here. `any_rank` gives
  /// the first that is mapped and not empty.
  [[nodiscard]] std::span<std::byte> shared_segment(int rank) const;
  /// Where the caller's segment has the global variables. Ranks that run one executable and have
  /// asked for the same size have them at the same offsets.
  [[nodiscard]] std::span<const GlobalPages> globals() const;
  /// The offset of these bytes, if they are among those variables.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(const void* global, std::size_t bytes) const;
  /// Local. Takes the memory for these bytes of the caller's segment, if it is `on_demand`, or
  /// throws `out_of_memory`. Touching them without that can end the process in a shortage.
  void reserve(std::uint64_t offset, std::size_t bytes) const;
  void rename(const std::string& name) const;

  /// The same window through `context`.
  [[nodiscard]] RawView on(const Context& context) const;

  /// Local. Adds a region to a dynamic window, and returns the offset at which others reach it:
  /// its address, rounded down to a multiple of `unit`.
  std::uint64_t attach(void* base, std::size_t bytes, std::size_t unit = 1) const;
  /// Local. Once it returns, nothing touches the region any more.
  void detach(const void* base) const;

  /// Collective. Completes every rank's operations, from every context, and is a barrier. It also
  /// returns only once all remote functions have run, and all that they started is complete.
  void fence() const;
  /// Local. Completes this rank's operations from every context.
  void flush_contexts() const;
  /// Orders the caller's loads and stores against other ranks' operations, and makes progress.
  /// Call it in a loop that watches local memory.
  void sync() const;

  /// Collective over `among`, which has some or all of the window's ranks. Its `allreduce` on the
  /// bytes at these offsets of each one's segment. Ranks that map one another's need no copies.
  void allreduce(const Team& among, Op op, ElementType type, std::uint64_t source,
                 std::uint64_t result, std::size_t bytes) const;

  /// Waits its turn for `rank`'s lock.
  [[nodiscard]] Lock lock(int rank, LockOptions options = {}) const;
  /// A shared lock on every rank, each taken on first touch and ahead of queued writers.
  [[nodiscard]] Lock lock_all() const;
  [[nodiscard]] Lock lock_all(LockAllOptions options) const;
  /// For a Lock that was detached.
  void unlock(int rank) const;
  void unlock_all() const;

  /// Lets `origins` start. `wait` returns, and `test` is true, once all of them have completed.
  void post(std::span<const int> origins) const;
  void wait() const;
  [[nodiscard]] bool test() const;
  /// Waits until all `targets` have posted. `complete` ends the epoch.
  void start(std::span<const int> targets) const;
  void complete() const;

  /// These read the caller's own signal slots, which start at 0.
  [[nodiscard]] std::uint64_t signal_value(std::size_t slot) const;
  [[nodiscard]] bool test_signal(SignalCondition condition) const;
  /// Returns the value that met the condition.
  std::uint64_t wait_signal(SignalCondition condition) const;
  /// The index of a condition that holds.
  [[nodiscard]] std::optional<std::size_t>
  test_any_signal(std::span<const SignalCondition> conditions) const;
  std::size_t wait_any_signal(std::span<const SignalCondition> conditions) const;
  /// The same wait for any condition on memory that other ranks change, such as a signal at an
  /// offset. `is_done` loads with acquire order. `from` is as in SignalCondition.
  void wait_until(const std::function<bool()>& is_done, int from = any_rank) const;

protected:
  /// What all the factories come to.
  [[nodiscard]] static RawWindow make(const Team& team, Flavor flavor, void* base,
                                      std::size_t bytes, const WindowOptions& options,
                                      detail::Elements elements = {});
  /// From now on its messages count in elements of that size.
  void count_in(std::size_t element_bytes) const noexcept;

private:
  friend struct detail::Access;
  explicit RawWindow(std::shared_ptr<detail::WindowState> state) noexcept;
  [[nodiscard]] detail::WindowState& state(const char* call = __builtin_FUNCTION()) const;

  std::shared_ptr<detail::WindowState> state_;
};

} // namespace farside
