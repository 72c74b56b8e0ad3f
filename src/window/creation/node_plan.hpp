#pragma once

#include "memory/arena.hpp"
#include "team/roster.hpp"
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
  std::uint64_t spare;   ///< the freed window whose file would do, or 0
  std::uint64_t globals; ///< the last of `bytes`, which are those of the file at `place`
  std::uint64_t on_demand;

  [[nodiscard]] bool is_plain() const noexcept { return globals == 0 && on_demand == 0; }

  [[nodiscard]] team::WindowFile::Shape shape() const noexcept {
    const bool in_file = flavor != static_cast<std::uint32_t>(Flavor::created);
    return {in_file ? bytes : 0, alignment, signals, contiguous, flavor};
  }
};

/// Where everything lies in a window's one shared file on a node: the header, each rank's
/// control block, then the segments. Every rank of the node works out the same plan.
class NodePlan {
public:
  /// Throws `out_of_memory` if the sizes overflow.
  NodePlan(Flavor flavor, std::vector<Wish> wishes);

  [[nodiscard]] std::size_t file_bytes() const noexcept { return file_bytes_; }
  /// What creation commits of that.
  [[nodiscard]] std::size_t reserved_bytes() const noexcept;

  /// Whether every rank of the node has offered the same freed window's file.
  [[nodiscard]] bool reuses_file() const noexcept;

  [[nodiscard]] std::shared_ptr<const Mapping> map(const Descriptor& file) const;
  /// Finds everything in the file, and maps each neighbour's own memory that came from
  /// `allocate_memory`. `own` is the caller's memory in a created window.
  [[nodiscard]] Segments lay_out(team::WindowFile file, const team::Roster& roster,
                                 std::span<std::byte> own) const;
  /// Commits the caller's share of a new file, on its own NUMA node, or arranges for that.
  void reserve_share(const Descriptor& file, const team::Roster& roster, Segments& segments) const;
  /// Zeroes its share of a reused one. No rank is still in the old window once all have wished.
  void clear_share(const team::Roster& roster, const Segments& segments) const noexcept;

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
