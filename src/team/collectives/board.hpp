#pragma once

#include "core/bytes.hpp"
#include "core/spin.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

namespace farside::team {

/// Shared memory on which each rank of a small team on one node pins up a short letter for all the
/// others. That takes one step, where sending them takes several, each slower.
class Board {
public:
  /// Each rank reads every slot, so with more ranks log steps win.
  static constexpr int most_ranks = 64;

  /// All zeros at first.
  struct alignas(128) Slot {
    std::atomic<std::uint32_t> round;
    std::uint32_t bytes;
    std::array<std::byte, 120> letter;
  };

  /// A rank has two, for odd and even rounds. It comes to a slot again only after all have pinned
  /// up their next letter, and so have read this one.
  static constexpr std::size_t slots_for(int ranks) noexcept {
    return 2 * static_cast<std::size_t>(ranks);
  }

  explicit Board(std::span<Slot> slots) noexcept : slots_{slots} {}

  /// Starts a round. A letter that is too long reads as empty.
  void pin_up(int rank, ByteSpan letter) noexcept {
    ++round_;
    Slot& slot = slot_of(rank);
    slot.bytes =
        letter.size() <= slot.letter.size() ? static_cast<std::uint32_t>(letter.size()) : 0;
    std::copy_n(letter.begin(), slot.bytes, slot.letter.begin());
    slot.round.store(round_, std::memory_order_release);
  }

  /// Nothing until that rank has come to this round.
  [[nodiscard]] std::optional<ByteSpan> read(int rank) const noexcept {
    const Slot& slot = slot_of(rank);
    return slot.round.load(std::memory_order_acquire) == round_
               ? std::optional{ByteSpan{slot.letter}.first(slot.bytes)}
               : std::nullopt;
  }

  /// Once all have come to this round, so that the next `pin_up` need not wait for its cache line.
  void prepare_next(int rank) const noexcept {
    prefetch_for_store(&slots_[2 * static_cast<std::size_t>(rank) + (round_ + 1) % 2]);
  }

private:
  [[nodiscard]] Slot& slot_of(int rank) const noexcept {
    return slots_[2 * static_cast<std::size_t>(rank) + round_ % 2];
  }

  std::span<Slot> slots_;
  std::uint32_t round_ = 0;
};

} // namespace farside::team
