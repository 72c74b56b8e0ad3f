#include "team/collectives/hypercube.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace farside::team {

Hypercube::Hypercube(Relay& relay, int root, std::size_t bytes, std::size_t element)
    : relay_{relay}, element_{element} {
  const Roster& roster = relay.roster();
  std::vector<int> order; // empty if it is that of the ranks
  if (!roster.is_in_blocks()) {
    order.resize(roster.count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int rank) { return std::pair{roster.node_of(rank), rank}; });
  }
  const auto place_of = [&](int rank) {
    return static_cast<std::size_t>(order.empty() ? rank
                                                  : std::ranges::find(order, rank) - order.begin());
  };
  const Fold fold{roster.count()};
  // The root is always a corner, so it may have to change places with its mate.
  const std::size_t roots = root != no_rank ? place_of(root) : 0;
  const auto swapped = [&](std::size_t place) {
    return fold.is_paired(roots) && roots % 2 == 1 && place / 2 == roots / 2 ? place ^ 1 : place;
  };
  const auto member = [&](int rank) { return swapped(place_of(rank)); };
  const auto rank_of = [&](std::size_t some) {
    return order.empty() ? static_cast<int>(swapped(some)) : order[swapped(some)];
  };
  const std::size_t own = member(roster.rank);
  if (fold.is_paired(own)) {
    mate_ = rank_of(own ^ 1);
    is_corner_ = own % 2 == 0;
  }
  const std::size_t corner = fold.corner_of(own);
  from_root_ = root != no_rank ? corner ^ fold.corner_of(member(root)) : 0;
  Part part{0, bytes};
  for (std::size_t bit = 1; is_corner_ && bit < fold.corners; bit *= 2) {
    const std::size_t middle = part.begin + (part.end - part.begin) / element / 2 * element;
    Edge edge{rank_of(fold.member_at(corner ^ bit)), {part.begin, middle}, {middle, part.end}};
    if ((corner & bit) != 0) {
      std::swap(edge.kept, edge.given);
    }
    if (root != no_rank && 2 * bit == fold.corners) { // one half would only go there and back
      const bool is_nearer = (from_root_ & bit) == 0;
      edge = {edge.partner, is_nearer ? part : Part{}, is_nearer ? Part{} : part};
    }
    edges_.at(depth_++) = edge;
    part = edge.kept;
  }
}

void Hypercube::reduce_to_parts(Kernel kernel, ByteSpan source, std::span<std::byte> work) const {
  if (!is_corner_) {
    return relay_.exchange(mate_, source, no_rank, {});
  }
  const auto combine = [&](int partner, Part kept, Part given) {
    relay_.exchange(partner, given.of(source), partner, kept.end - kept.begin,
                    [&](std::size_t offset, ByteSpan theirs) {
                      const std::size_t at = kept.begin + offset;
                      if (source.data() != work.data()) {
                        std::memcpy(&work[at], &source[at], theirs.size());
                      }
                      kernel(&work[at], theirs.data(), theirs.size() / element_);
                    });
    source = work;
  };
  if (mate_ != no_rank) {
    combine(mate_, {0, work.size()}, {0, 0});
  }
  for (const Edge& edge : edges()) {
    combine(edge.partner, edge.kept, edge.given);
  }
  if (source.data() != work.data()) { // in a team of one
    std::ranges::copy(source, work.begin());
  }
}

void Hypercube::gather_at_root(std::span<std::byte> data) const {
  for (std::size_t level = depth_; level-- != 0;) {
    const Edge& edge = edges()[level];
    if ((from_root_ >> level) != 0) {
      return relay_.exchange(edge.partner, edge.kept.of(data), no_rank, {});
    }
    relay_.exchange(no_rank, {}, edge.partner, edge.given.of(data));
  }
}

void Hypercube::scatter_from_root(std::span<std::byte> data) const {
  for (std::size_t level = 0; level != depth_; ++level) {
    const Edge& edge = edges()[level];
    if ((from_root_ >> level) == 0) {
      relay_.exchange(edge.partner, edge.given.of(data), no_rank, {});
    } else if ((from_root_ >> level) == 1) {
      relay_.exchange(no_rank, {}, edge.partner, edge.kept.of(data));
    }
  }
}

void Hypercube::gather_everywhere(std::span<std::byte> data, bool was_scattered) const {
  for (std::size_t level = depth_; level-- != 0;) {
    const Edge& edge = edges()[level];
    const bool gave = was_scattered && (from_root_ >> level) == 0;
    const bool was_given = was_scattered && (from_root_ >> level) == 1;
    relay_.exchange(edge.partner, was_given ? ByteSpan{} : edge.kept.of(data), edge.partner,
                    gave ? std::span<std::byte>{} : edge.given.of(data));
  }
  if (mate_ != no_rank) {
    relay_.exchange(mate_, is_corner_ ? data : ByteSpan{}, mate_,
                    is_corner_ ? std::span<std::byte>{} : data);
  }
}

} // namespace farside::team
