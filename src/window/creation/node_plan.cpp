#include "window/creation/node_plan.hpp"

#include "bootstrap/topology.hpp"
#include "core/align.hpp"
#include "memory/huge_pages.hpp"

#include <fcntl.h>

#include <algorithm>

namespace farside::detail {

NodePlan::NodePlan(Flavor flavor, std::vector<Wish> wishes)
    : flavor_{flavor}, wishes_{std::move(wishes)}, alignment_{page_size()} {
  const bool allocates = flavor == Flavor::allocated || flavor == Flavor::shared;
  bool contiguous = flavor == Flavor::shared;
  for (const Wish& wish : wishes_) {
    alignment_ = allocates ? std::max(alignment_, wish.alignment) : alignment_;
    signals_ = std::max(signals_, wish.signals);
    contiguous = contiguous && wish.contiguous != 0;
  }
  control_bytes_ = sizeof(Control) + align_up(signals_ * sizeof(std::uint64_t), cache_line) +
                   align_up(wishes_.size() * sizeof(LockClaim), cache_line) +
                   align_up(wishes_.size(), cache_line);
  data_start_ = file_bytes_ = sizeof(NodeHeader) + wishes_.size() * control_bytes_;
  if (!allocates) {
    return;
  }
  // A segment has pages to itself, so that they can lie on its own NUMA node.
  for (const Wish& wish : wishes_) {
    if (!contiguous || offsets_.empty()) {
      file_bytes_ = align_up(file_bytes_, alignment_);
    }
    offsets_.push_back(file_bytes_);
    file_bytes_ += wish.bytes;
    if (file_bytes_ > max_segment_bytes) {
      fail(ErrorCode::out_of_memory, "the segments of the node's ", wishes_.size(),
           " ranks come to ", file_bytes_, " bytes or more, which no process can map");
    }
  }
}

std::size_t NodePlan::reserved_bytes() const noexcept {
  std::size_t bytes = data_start_;
  for (const Wish& wish : wishes_) {
    bytes += offsets_.empty() || wish.on_demand != 0 ? 0 : wish.bytes - wish.globals;
  }
  return bytes;
}

bool NodePlan::reuses_file() const noexcept {
  return std::all_of(wishes_.begin(), wishes_.end(), [&](const Wish& wish) {
    return wish.is_plain() && wish.spare != 0 && wish.spare == wishes_.front().spare;
  });
}

std::shared_ptr<const Mapping> NodePlan::map(const Descriptor& file) const {
  return std::make_shared<Mapping>(file, 0, file_bytes_,
                                   std::max(alignment_, alignment_for_huge_pages(file_bytes_)));
}

Segments NodePlan::lay_out(team::WindowFile file, const team::Roster& roster,
                           std::span<std::byte> own) const {
  Segments segments;
  segments.flavor = flavor_;
  segments.file = std::move(file);
  std::byte* const base = segments.file.mapping->data();
  segments.header = reinterpret_cast<NodeHeader*>(base);
  segments.nearby.resize(wishes_.size());

  for (std::size_t index = 0; index < wishes_.size(); ++index) {
    const Wish& wish = wishes_[index];
    Segment& segment = segments.nearby[index];
    segment.rank = roster.node_ranks[index];
    std::byte* const block = base + sizeof(NodeHeader) + index * control_bytes_;
    std::byte* const signals = block + sizeof(Control);
    std::byte* const claims = signals + align_up(signals_ * sizeof(std::uint64_t), cache_line);
    segment.control = reinterpret_cast<Control*>(block);
    segment.signals = {reinterpret_cast<std::atomic<std::uint64_t>*>(signals), signals_};
    segment.claims = {reinterpret_cast<LockClaim*>(claims), wishes_.size()};
    std::byte* const flags = claims + align_up(wishes_.size() * sizeof(LockClaim), cache_line);
    segment.exposed_to = {reinterpret_cast<std::atomic<bool>*>(flags), wishes_.size()};
    segment.atomics = {segment.control->atomics, roster.neighbors};

    segment.mapped = true;
    segment.is_mapped_by_all =
        !offsets_.empty() || wish.in_arena != 0 || (flavor_ == Flavor::created && wish.bytes == 0);
    if (!offsets_.empty()) {
      segment.memory = {base + offsets_[index], wish.bytes};
      segments.is_reusable = segments.is_reusable && wish.is_plain();
      if (wish.globals != 0) {
        segments.file.mapping->overlay(offsets_[index] + wish.bytes - wish.globals,
                                       open_handle(wish.place.file, O_RDWR), wish.globals);
      }
    } else if (index == roster.node_index) {
      segment.memory = own;
    } else if (wish.in_arena != 0) {
      const Mapping& mapping = segments.neighbors_memory.emplace_back(
          open_handle(wish.place.file, O_RDWR), wish.place.offset, wish.bytes);
      segment.memory = {mapping.data(), wish.bytes};
    } else {
      segment.mapped = segment.is_mapped_by_all;
    }
  }
  segments.index_nearby();
  return segments;
}

void NodePlan::reserve_share(const Descriptor& file, const team::Roster& roster,
                             Segments& segments) const {
  if (roster.leads()) {
    reserve(file, 0, data_start_);
  }
  const Wish& wish = wishes_[roster.node_index];
  if (offsets_.empty() || wish.bytes == wish.globals) {
    return;
  }
  const std::size_t start = offsets_[roster.node_index];
  const auto memory = segments.find(roster.rank)->memory.first(wish.bytes - wish.globals);
  bootstrap::place_here(memory);
  if (wish.on_demand != 0) {
    segments.backing.emplace(Backing{open_handle(handle_of(file), O_RDWR), start, memory});
  } else {
    take_huge_pages(memory);
    reserve(file, start, memory.size());
  }
}

void NodePlan::clear_share(const team::Roster& roster, const Segments& segments) const noexcept {
  if (roster.leads()) {
    std::fill_n(segments.file.mapping->data(), data_start_, std::byte{0});
  }
  if (!offsets_.empty()) {
    const std::span<std::byte> own = segments.find(roster.rank)->memory;
    std::fill(own.begin(), own.end(), std::byte{0});
  }
}

} // namespace farside::detail
