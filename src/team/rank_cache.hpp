#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

namespace farside::team {

/// Finds an entry by its `rank` in two loads, or misses. It has about as many slots as its owner
/// has entries, so it costs nothing for the ranks that a program never deals with.
template <class Entry> class RankCache {
public:
  RankCache() = default;
  RankCache(const RankCache&) = delete;
  RankCache& operator=(const RankCache&) = delete;
  ~RankCache() = default;

  [[nodiscard, gnu::always_inline]] Entry* find(int rank) const noexcept {
    Entry* const found = slots_[static_cast<unsigned>(rank) & mask_];
    return found != nullptr && found->rank == rank ? found : nullptr;
  }
  Entry& remember(Entry& entry) noexcept {
    return *(slots_[static_cast<unsigned>(entry.rank) & mask_] = &entry);
  }

  /// May forget all.
  void reserve(std::size_t entries) {
    if (entries > mask_ + 1) {
      many_.assign(std::bit_ceil(2 * entries), nullptr);
      slots_ = many_.data();
      mask_ = many_.size() - 1;
    }
  }
  void clear() noexcept { std::fill_n(slots_, mask_ + 1, nullptr); }

private:
  Entry** slots_ = &one_;
  std::size_t mask_ = 0;
  Entry* one_ = nullptr;
  std::vector<Entry*> many_;
};

} // namespace farside::team
