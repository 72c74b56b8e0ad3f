#pragma once

#include "data/atomicity.hpp"
#include "memory/huge_pages.hpp"
#include "memory/shared_memory.hpp"
#include "team/spare.hpp"
#include "transport/backend.hpp"
#include "window/control.hpp"

#include <farside/raw_window.hpp>
#include <farside/settings.hpp>

#include <algorithm>
#include <bitset>
#include <optional>
#include <span>
#include <vector>

namespace farside::detail {

/// A value for each rank, kept once if all are the same.
template <class T> class PerRank {
public:
  PerRank() = default;
  explicit PerRank(std::vector<T> values) : values_{std::move(values)} {
    if (std::equal(values_.begin() + 1, values_.end(), values_.begin())) {
      values_ = std::vector<T>(1, values_.front());
    }
  }
  [[nodiscard]] bool is_uniform() const noexcept { return values_.size() == 1; }
  const T& operator[](int rank) const noexcept {
    return values_[is_uniform() ? 0 : static_cast<std::size_t>(rank)];
  }

private:
  std::vector<T> values_;
};

/// A segment of the caller's node.
struct Segment {
  std::span<std::byte> memory; ///< empty unless it is mapped here
  int rank = 0;
  bool mapped = false;
  bool is_mapped_by_all = false; ///< of the node's ranks
  Control* control = nullptr;
  std::span<std::atomic<std::uint64_t>> signals;
  std::span<LockClaim> claims; ///< by place in the node
  /// By place in the node: set by the owner's post, and cleared by that origin's complete.
  std::span<std::atomic<bool>> exposed_to;
  AtomicDomain atomics;
  Bytes cma_key;
};

/// A rank's own part of its node's file, less any global variables.
struct Backing {
  Descriptor file;
  std::size_t start; ///< in the file
  std::span<std::byte> memory;

  /// Commits whatever it has of these bytes.
  void reserve(std::size_t offset, std::size_t bytes) const {
    if (offset < memory.size()) {
      const std::span<std::byte> part =
          memory.subspan(offset, std::min(bytes, memory.size() - offset));
      take_huge_pages(part);
      farside::reserve(file, start + offset, part.size());
    }
  }
};

/// The atomics that a window's ranks have agreed to leave to the NIC.
struct NicAtomics {
  std::bitset<element_type_count> types;
  std::bitset<op_count> ops;
  bool compare_swap = false;
};

/// Who applies a window's atomics. A card's need not be atomic with a CPU's, so all ranks agree.
enum class Atomicity : std::uint8_t {
  cpu,        ///< the CPU of the target's node
  coherent,   ///< that or the card, whose atomics are atomic with it
  declared,   ///< the card, and only those that were declared
  card_words, ///< the card for aligned elements of 4 or 8 bytes, and `card_lock` for the rest
  card_lock,  ///< the origin, which locks, reads, combines and writes by the card
};

/// How far a window relies on the cards. The same on every rank.
struct CardUse {
  Offload offload = Offload::none;
  Atomicity atomicity = Atomicity::cpu;
  /// Every rank has a progress thread, and so answers whatever its program does.
  bool served = true;
  /// Every rank's offsets are as aligned as its addresses, which a card's atomics need.
  bool aligned = false;

  [[nodiscard]] bool transfers() const noexcept { return offload >= Offload::transfers; }
  /// Locks and signals.
  [[nodiscard]] bool synchronizes() const noexcept { return offload >= Offload::atomics; }
  [[nodiscard]] bool cpu_applies() const noexcept { return atomicity <= Atomicity::coherent; }
};

/// A window's memory, and what this rank knows of the others'. It does not change after creation.
struct Segments {
  Flavor flavor = Flavor::allocated;
  team::WindowFile file;
  std::vector<Mapping> neighbors_memory; ///< from their `allocate_memory`
  bool is_reusable = true;               ///< the file, by a later window
  std::optional<Backing> backing;        ///< kept if the segment is reserved on demand
  std::vector<GlobalPages> globals;
  NodeHeader* header = nullptr;
  std::vector<Segment> nearby; ///< of the node's ranks, in their order
  int first = 0;               ///< the lowest of those
  std::size_t span = 0;        ///< from that to the highest
  std::size_t in_a_row = 0;    ///< the same if they are consecutive, else 0

  PerRank<std::uint64_t> sizes;
  PerRank<std::uint64_t> units;
  /// If not, as in a large team, each target is asked for its own on first use.
  bool has_keys = true;
  PerRank<Bytes> network_keys; ///< empty where there is no native access
  PerRank<Bytes> control_keys; ///< of each rank's Control and signals, if the card synchronises
  /// Until creation has agreed on it, what this rank's card could do.
  CardUse card;
  NicAtomics declared; ///< under `Atomicity::declared`
  bool ordered = true; ///< as in WindowOptions

  /// Null for a rank of another node, or for no rank at all.
  [[nodiscard]] const Segment* find(int rank) const noexcept {
    const auto index =
        static_cast<std::size_t>(static_cast<unsigned>(rank) - static_cast<unsigned>(first));
    if (index < in_a_row) {
      return &nearby[index];
    }
    return index < span ? search(rank) : nullptr;
  }
  /// Once `nearby` is filled.
  void index_nearby() noexcept {
    first = nearby.front().rank;
    span = static_cast<std::size_t>(nearby.back().rank - first) + 1;
    in_a_row = span == nearby.size() ? span : 0;
  }
  [[nodiscard, gnu::noinline]] const Segment* search(int rank) const noexcept {
    const auto found = std::ranges::lower_bound(nearby, rank, {}, &Segment::rank);
    return found->rank == rank ? &*found : nullptr;
  }
  [[nodiscard]] Path path(int rank) const noexcept {
    const Segment* segment = find(rank);
    return segment == nullptr ? Path::network : segment->mapped ? Path::direct : Path::shm;
  }
  /// No access may end past it. Only a dynamic window's owner knows more.
  [[nodiscard]] std::uint64_t limit(int rank) const noexcept {
    return flavor == Flavor::dynamic ? INT64_MAX : sizes[rank];
  }
  [[nodiscard]] bool is_users_memory() const noexcept {
    return flavor == Flavor::created || flavor == Flavor::dynamic;
  }
};

} // namespace farside::detail
