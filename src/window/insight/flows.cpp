#include "window/insight/flows.hpp"

#include <new>

namespace farside::detail {

void Flows::add(int rank, std::size_t each, std::size_t count, const Batch* batch) noexcept try {
  const profile::Volume volume{count, count * each};
  Flow& flow = by_rank[rank];
  flow.volume += volume;
  sizes.operations[size_class(each)] += count;
  sizes.bytes += volume.bytes;
  if (batch == nullptr) {
    return;
  }
  // The stream's numbers also count other windows' batches, so the size says how many were ours.
  if (flow.last_batch != batch->number || volume.bytes > batch->room) {
    const std::uint64_t more = (volume.bytes + 8 * count - 1) / batch->room + 1;
    batches.count += more;
    batches.room += more * batch->room;
    flow.last_batch = batch->number;
  }
  batches.load += volume;
} catch (const std::bad_alloc&) { // a profile must not be what ends the program
}

} // namespace farside::detail
