#pragma once

#include "data/kernels.hpp"
#include "team/collectives/relay.hpp"

#include <array>

namespace farside::team {

/// Moves one large buffer in log steps, so that no rank sends much more than twice its size. Each
/// step halves, or doubles, the part that a rank is in charge of. The ranks are in the order of
/// their nodes, so the longest parts stay in shared memory.
class Hypercube {
public:
  /// `root` may be `no_rank`. Parts hold whole elements.
  Hypercube(Relay& relay, int root, std::size_t bytes, std::size_t element);

  /// Leaves each corner's part of the reduction in its `work`, which may be `source`. One rank
  /// alone computes each element, so all get the same bits.
  void reduce_to_parts(Kernel kernel, ByteSpan source, std::span<std::byte> work) const;
  void gather_at_root(std::span<std::byte> data) const;
  void scatter_from_root(std::span<std::byte> data) const;
  /// After `scatter_from_root`, it skips what a rank already has.
  void gather_everywhere(std::span<std::byte> data, bool was_scattered) const;

private:
  struct Part {
    std::size_t begin;
    std::size_t end;
    template <class Span> [[nodiscard]] Span of(Span data) const noexcept {
      return data.subspan(begin, end - begin);
    }
  };
  struct Edge {
    int partner;
    Part kept;
    Part given;
  };

  [[nodiscard]] std::span<const Edge> edges() const noexcept { return {edges_.data(), depth_}; }

  Relay& relay_;
  std::size_t element_;
  int mate_ = no_rank;        ///< the other of a pair
  bool is_corner_ = true;     ///< else its mate stands for it
  std::size_t from_root_ = 0; ///< the bits in which its corner differs from the root's
  std::size_t depth_ = 0;
  std::array<Edge, 32> edges_{};
};

} // namespace farside::team
