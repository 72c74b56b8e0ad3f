#pragma once

#include "core/arena.hpp"
#include "sync/roster.hpp"
#include "window/segments.hpp"

#include <vector>

namespace farside::detail {

/// No machine maps more, and sums of such sizes cannot overflow unnoticed.
inline constexpr std::uint64_t max_segment_bytes = std::uint64_t{1} << 47;

/// What a rank tells the others of its node before there is any memory.
struct Wish {
  std::uint64_t bytes;
  std::uint64_t alignment;
  std::uint64_t signals;
  ArenaPlace place;       ///< of the user's memory, if `in_arena`
  std::uint16_t in_arena; ///< wide enough to leave no padding to send
  std::uint16_t contiguous;
  std::uint32_t flavor;
};

/// Where everything lies in a window's one shared file on a node: the header, each rank's
/// control block, then the segments. Every rank of the node works out the same plan.
class NodePlan {
public:
  /// Throws `out_of_memory` if the sizes overflow.
  NodePlan(Flavor flavor, std::vector<Wish> wishes);

  [[nodiscard]] std::size_t file_bytes() const noexcept { return file_bytes_; }

  /// Maps the file, and each neighbour's own memory that came from `allocate_memory`. `own` is
  /// the caller's memory in a created window.
  [[nodiscard]] Segments map(const Descriptor& file, const sync::Roster& roster,
                             std::span<std::byte> own) const;
  /// Commits the caller's share of the file, on its own NUMA node.
  void reserve_share(const Descriptor& file, const sync::Roster& roster,
                     const Segments& segments) const;

private:
  Flavor flavor_;
  std::vector<Wish> wishes_;
  std::size_t alignment_;
  std::size_t signals_ = 0;
  std::size_t control_bytes_ = 0; ///< for each rank
  std::size_t data_start_ = 0;
  std::vector<std::size_t> offsets_;
  std::size_t file_bytes_ = 0;
};

} // namespace farside::detail
