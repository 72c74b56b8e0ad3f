#pragma once

#include "team/courier.hpp"

#include <atomic>
#include <cstdint>

namespace farside::sync {

/// In a node's shared memory. All zeros at first.
struct alignas(64) BarrierWords {
  std::atomic<std::uint64_t> arrivals;
  /// The barriers that the node's leader has seen through with the other nodes.
  alignas(64) std::atomic<std::uint64_t> released;
  /// One more than a rank that is lost. From then on nobody arrives, or a later barrier's
  /// arrivals would pass for the missing one.
  std::atomic<std::int32_t> broken_by;
};

/// Through shared memory within a node, then in log steps between the nodes' leaders.
class Barrier {
public:
  Barrier(const Courier& courier, BarrierWords& words) noexcept
      : courier_{courier}, words_{words} {}

  /// Throws `peer_failed` for a lost rank, as does every later call.
  void pass(const char* call);

private:
  /// These return the rank that is lost, or `no_rank`.
  int await(const std::atomic<std::uint64_t>& word, std::uint64_t value, const char* call);
  int between_nodes(int lost, const char* call);

  const Courier& courier_;
  BarrierWords& words_;
  std::uint64_t passes_ = 0;
};

} // namespace farside::sync
