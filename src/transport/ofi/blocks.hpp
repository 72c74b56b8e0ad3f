#pragma once

#include "core/align.hpp"
#include "transport/ofi/port.hpp"

#include <cstdlib>
#include <deque>
#include <utility>

namespace farside::transport::ofi {

/// Memory of the back end's own, registered if the provider wants that.
struct Block {
  struct Free {
    void operator()(std::byte* bytes) const noexcept { std::free(bytes); }
  };
  std::unique_ptr<std::byte, Free> memory;
  Region region;
  void* descriptor = nullptr;
  Block* next_free = nullptr;
};

/// Blocks of one size, made on demand. They last as long as the pool, so that it can release their
/// regions at the right moment of closing, whoever holds them.
class BlockPool : public Pinned {
public:
  BlockPool(Port& port, std::size_t size) : port_{port}, size_{size} {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  Block& take() {
    if (free_ == nullptr) {
      return blocks_.emplace_back(make());
    }
    return *std::exchange(free_, free_->next_free);
  }
  void give(Block& block) noexcept { block.next_free = std::exchange(free_, &block); }

  void release_regions() noexcept {
    for (Block& block : blocks_) {
      block.region.reset();
    }
  }

private:
  Block make() {
    // Whole pages, because a NIC pins nothing smaller.
    constexpr std::size_t page = 4096;
    Block block;
    block.memory.reset(static_cast<std::byte*>(std::aligned_alloc(page, align_up(size_, page))));
    if (!block.memory) {
      fail(ErrorCode::out_of_memory, "there is no memory for a network buffer of ", size_,
           " bytes");
    }
    const Domain& domain = port_.domain();
    if (domain.provider().wants_registered_blocks()) {
      block.region =
          domain.register_memory({block.memory.get(), size_},
                                 FI_SEND | FI_RECV | FI_READ | FI_WRITE, *port_.transmitter());
      block.descriptor = fi_mr_desc(block.region.get());
    }
    return block;
  }

  Port& port_;
  std::size_t size_;
  std::deque<Block> blocks_;
  Block* free_ = nullptr;
};

} // namespace farside::transport::ofi
