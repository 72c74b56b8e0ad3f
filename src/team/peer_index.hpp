#pragma once

#include "transport/peer.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace farside::team {

/// The peers of the ranks that a large team's rank has dealt with. Thread-safe, and finding one
/// takes no lock.
class PeerIndex {
public:
  [[nodiscard]] transport::Peer* find(int rank) const noexcept {
    Table* const table = table_.load(std::memory_order_acquire);
    if (table == nullptr) {
      return nullptr;
    }
    const Slot& slot = table->slot_for(rank);
    return slot.rank.load(std::memory_order_acquire) == rank ? slot.peer : nullptr;
  }

  void add(int rank, transport::Peer& peer) {
    const std::scoped_lock lock{mutex_};
    if (find(rank) != nullptr) {
      return;
    }
    if (!latest_ || 2 * (count_ + 1) > latest_->slots.size()) {
      auto larger = std::make_unique<Table>(latest_ ? 2 * latest_->slots.size() : 16);
      for (const Slot& slot : latest_ ? std::span{latest_->slots} : std::span<Slot>{}) {
        if (slot.rank != no_rank) {
          larger->put(slot.rank, slot.peer);
        }
      }
      larger->smaller = std::move(latest_);
      latest_ = std::move(larger);
      table_.store(latest_.get(), std::memory_order_release);
    }
    latest_->put(rank, &peer);
    ++count_;
  }

private:
  struct Slot {
    std::atomic<int> rank = no_rank;
    transport::Peer* peer = nullptr; ///< written before the rank
  };
  struct Table {
    explicit Table(std::size_t size) : slots(size) {}

    /// Its own, or a free one.
    Slot& slot_for(int rank) noexcept {
      // Ranks that are a power of two apart must not all meet in one slot.
      for (auto index = static_cast<std::uint64_t>(rank) * 0x9e3779b97f4a7c15 >> 32;; ++index) {
        Slot& slot = slots[index & (slots.size() - 1)];
        if (const int found = slot.rank.load(std::memory_order_relaxed);
            found == rank || found == no_rank) {
          return slot;
        }
      }
    }
    void put(int rank, transport::Peer* peer) noexcept {
      Slot& slot = slot_for(rank);
      slot.peer = peer;
      slot.rank.store(rank, std::memory_order_release);
    }

    std::vector<Slot> slots;
    std::unique_ptr<Table> smaller; ///< which another thread may still be reading
  };

  std::atomic<Table*> table_ = nullptr;
  std::mutex mutex_;
  std::unique_ptr<Table> latest_;
  std::size_t count_ = 0;
};

} // namespace farside::team
