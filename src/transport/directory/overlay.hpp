#pragma once

// The ranks of a large team stand in a circle, and each is linked to those that are a power of two
// away from it. Those are all that it knows at first, and any two ranks are log P links apart.

#include "data/column.hpp"
#include "transport/peer.hpp"

#include <farside/error.hpp>

#include <atomic>
#include <memory>
#include <vector>

namespace farside::transport {

/// In ascending order. They are the partners of an exchange in log steps too.
std::vector<int> links_of(int rank, int size);
/// How many links the way from one to the other takes.
int links_between(int one, int other, int size) noexcept;

/// Spreads over the links. Each rank passes on only the first of its kind about one window.
struct News {
  enum class Kind : std::int32_t {
    vigil,   ///< somebody waits, so from now on each rank watches a few of its links
    gap,     ///< a rank has forgotten the overlay, so the vigil may miss a death
    loss,    ///< of `rank`
    broken,  ///< a collective call has failed for the loss of `rank`
    revoked, ///< `window` is, by `rank`
  };

  Kind kind;
  std::int32_t rank = no_rank;
  std::uint64_t window = 0;
};

/// One rank's place in that circle.
struct Overlay {
  struct Link {
    int rank;
    Peer* peer;
    Bytes contact;
  };

  std::uint64_t id = 0;
  std::shared_ptr<const Column> members; ///< their ids
  int rank = 0;
  std::vector<Link> links;

  /// Every rank has its own by now, so this one may start to use it.
  std::atomic<bool> is_open = false;
  /// Its team has gone at this rank, though perhaps not at others.
  std::atomic<bool> is_left = false;
  std::atomic<bool> wants_vigil = false;

  // What the news has said.
  std::atomic<bool> is_in_doubt = false; ///< by a loss or a gap
  std::atomic<int> lost = no_rank;
  std::atomic<int> broken_by = no_rank;
  std::vector<News> heard; ///< under the first worker's lock

  [[nodiscard]] int size() const noexcept { return static_cast<int>(members->size()); }
  /// `no_rank` if that process is no member.
  [[nodiscard]] int rank_of(std::uint64_t process) const noexcept {
    const auto index = members->find(process);
    return index ? static_cast<int>(*index) : no_rank;
  }
  [[nodiscard]] const Link* link_to(int other) const noexcept;
  /// The ranks that this one watches in a vigil. They are links.
  [[nodiscard]] std::vector<int> wards() const;
};

} // namespace farside::transport
