#include "window/native/staged.hpp"

#include "core/first_error.hpp"
#include "data/cursor.hpp"
#include "data/kernels.hpp"
#include "window/native/atomics.hpp"
#include "window/native/pacer.hpp"
#include "window/native/transfers.hpp"
#include "window/native/words.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace farside::detail {
namespace {

/// These bound the buffers, and how long one rank keeps others from a stripe.
constexpr std::size_t chunk_bytes = std::size_t{2} << 20;
constexpr std::size_t chunk_blocks = 1024;
constexpr std::size_t few_card_atomics = 4;
/// An element belongs to the stripe of its first byte.
constexpr std::int64_t card_stripe_bytes = std::int64_t{256} << 10;
constexpr std::size_t card_stripes = std::tuple_size_v<decltype(CardWords::stripes)>;

/// The locks of the stripes that some blocks lie in.
class CardStripes {
public:
  CardStripes(const Line& line, std::span<const Block> blocks)
      : line_{line}, claims_{&line.stream().lane().pool()} {
    std::bitset<card_stripes> wanted;
    for (const Block& block : blocks) {
      const std::int64_t last = block.offset + static_cast<std::int64_t>(block.length) - 1;
      for (auto each = block.offset / card_stripe_bytes; each <= last / card_stripe_bytes; ++each) {
        wanted.set(static_cast<std::size_t>(each) % card_stripes);
      }
    }
    const auto holder = static_cast<std::uint64_t>(line.targets.courier().roster().rank) + 1;
    for (std::size_t stripe = 0; stripe < card_stripes; ++stripe) {
      if (wanted[stripe]) {
        claims_.push_back({line.target.rank,
                           offsetof(CardWords, stripes) + stripe * sizeof(std::uint64_t), holder,
                           std::uint64_t{0}});
      }
    }
  }

  /// Tries for all at once. It keeps only those before the first that is taken, so ranks wait for
  /// stripes in one order.
  void lock() {
    const Targets::Unlocked unlocked{line_.guard};
    const team::Courier& courier = line_.targets.courier();
    const int rank = line_.target.rank;
    std::optional<Pacer> pacer;
    for (std::size_t count = claims_.size(); held_ < claims_.size();) {
      const std::span tried = std::span{claims_}.subspan(held_, count);
      exchange(line_.targets, tried, "an operation");
      if (tried.back().lost) {
        throw courier.roster().loss_of(rank, courier.describe("an operation") + " failed");
      }
      const auto taken =
          std::find_if(tried.begin(), tried.end(), [](const WordOp& op) { return op.found != 0; });
      held_ += static_cast<std::size_t>(taken - tried.begin());
      count = taken == tried.end() ? claims_.size() - held_ : 1;
      if (taken != tried.end()) {
        std::for_each(taken, tried.end(), [&](const WordOp& op) { give_back(op); });
        await_holder(pacer ? *pacer : pacer.emplace(courier, line_.targets.health()),
                     static_cast<int>(taken->found - 1));
      }
    }
  }

  void unlock() {
    const Targets::Unlocked unlocked{line_.guard};
    for (const WordOp& claim : std::span{claims_}.first(held_)) {
      give_back(claim);
    }
  }

private:
  void give_back(const WordOp& claim) const {
    if (claim.found == 0) {
      send(line_.targets, {claim.rank, claim.word, -claim.operand});
    }
  }

  void await_holder(Pacer& pacer, int holder) const {
    const team::Courier& courier = line_.targets.courier();
    const int rank = line_.target.rank;
    // Lost to us need not mean dead, so taking the stripe over could lose an update.
    if (courier.roster().has(holder) && pacer.has_lost(holder)) {
      throw courier.roster().loss_of(holder, text(courier.describe("an operation"), " failed, ",
                                                  "since an accumulate at rank ", rank,
                                                  " was left half done"));
    }
    pacer.pause([&] {
      return text(courier.describe("an operation"), " waits for an accumulate of rank ", holder,
                  " at rank ", rank);
    });
  }

  const Line& line_;
  std::pmr::vector<WordOp> claims_;
  std::size_t held_ = 0; ///< the first of them
};

/// One operation, a chunk at a time. Its buffers hold the chunk's blocks packed.
class Staging {
public:
  Staging(const Line& line, const Destination& destination, const Transfer& transfer) noexcept
      : line_{line}, destination_{destination}, transfer_{transfer}, element_{transfer.element()},
        pool_{&line.stream().lane().pool()} {}

  void run() {
    Cursor target{transfer_.target_layout, transfer_.bytes};
    Cursor source{transfer_.source_layout, transfer_.bytes};
    Cursor result{transfer_.result_layout, transfer_.bytes};
    while (target.remaining() != 0) {
      const std::size_t bytes = take_chunk(target);
      found_.resize(bytes);
      if (transfer_.has_source()) {
        operands_.resize(bytes);
        source.pack(transfer_.source, operands_.data(), bytes);
      }
      if (!transfer_.is_atomic()) {
        move(transfer_.action, transfer_.has_source() ? operands_ : found_);
      } else if (goes_by_words(blocks_.front())) {
        update_words();
      } else {
        update_under_lock();
      }
      if (transfer_.has_result()) {
        result.unpack(found_.data(), transfer_.result, bytes);
      }
    }
  }

private:
  [[nodiscard]] const transport::Backend& network() const noexcept {
    return *line_.targets.engine().backend(transport::Via::network);
  }
  [[nodiscard]] bool goes_by_words(const Block& block) const noexcept {
    const Atomicity atomicity = line_.targets.segments().card.atomicity;
    return atomicity == Atomicity::declared ||
           (atomicity == Atomicity::card_words && (element_ == 4 || element_ == 8) &&
            static_cast<std::size_t>(block.offset) % element_ == 0);
  }

  /// Blocks that all go one way, and of which none overlaps another, or one update would be lost.
  std::size_t take_chunk(Cursor& target) {
    blocks_.clear();
    std::size_t bytes = 0;
    std::int64_t high = 0;
    while (target.remaining() != 0 && bytes < chunk_bytes && blocks_.size() < chunk_blocks) {
      const Run next = target.peek();
      const Block block{transfer_.offset + next.offset,
                        std::min<std::size_t>(next.length, chunk_bytes - bytes)};
      const std::int64_t end = block.offset + static_cast<std::int64_t>(block.length);
      const auto overlaps = [&](const Block& other) {
        return other.offset < end &&
               block.offset < other.offset + static_cast<std::int64_t>(other.length);
      };
      if (!blocks_.empty() &&
          (goes_by_words(block) != goes_by_words(blocks_.front()) ||
           (block.offset < high && std::any_of(blocks_.begin(), blocks_.end(), overlaps)))) {
        break;
      }
      target.next(block.length);
      blocks_.push_back(block);
      bytes += block.length;
      high = std::max(high, end);
    }
    return bytes;
  }

  void move(Action action, std::span<std::byte> packed) const {
    for (const Block& block : blocks_) {
      start_block(line_, destination_, action, static_cast<std::uint64_t>(block.offset),
                  packed.first(block.length), Purpose::own);
      packed = packed.subspan(block.length);
    }
    line_.await_natives(line_.target.posted);
  }

  /// Sets `combined_` from `found_`, for the elements in those bytes.
  void combine(std::size_t first, std::size_t bytes) noexcept {
    std::memcpy(&combined_[first], &found_[first], bytes);
    if (transfer_.has_source() && (transfer_.action != Action::compare_swap ||
                                   std::memcmp(found_.data(), transfer_.expected, element_) == 0)) {
      kernel_for(transfer_.type, transfer_.op)(&combined_[first], &operands_[first],
                                               bytes / element_);
    }
  }

  void update_under_lock() {
    const bool overwrites = !transfer_.has_result() && transfer_.op == Op::replace &&
                            transfer_.type < ElementType::int16_int32; // pairs keep their padding
    // One of the card's own atomics takes a round trip less than a read and a write.
    const bool by_atomics = line_.targets.segments().card.aligned &&
                            transfer_.bytes <= few_card_atomics * element_ &&
                            card_can_apply(network(), transfer_);
    combined_.resize(overwrites || by_atomics ? 0 : found_.size());
    CardStripes stripes{line_, blocks_};
    FirstError errors;
    errors.run([&] {
      stripes.lock();
      if (overwrites) {
        return move(Action::put, operands_);
      }
      if (by_atomics) {
        return update_words();
      }
      move(Action::get, found_);
      {
        const Targets::Unlocked unlocked{line_.guard};
        combine(0, found_.size());
      }
      if (combined_ != found_) {
        move(Action::put, combined_);
      }
    });
    if (errors.any()) { // a late write would undo the next holder's update
      line_.targets.land_natives(line_.guard, line_.target);
    }
    errors.run([&] { stripes.unlock(); });
    errors.rethrow();
  }

  void update_words() {
    Transfer part = transfer_;
    part.source_layout = part.target_layout = part.result_layout = nullptr;
    part.tracker = nullptr;
    if (network().atomic_limit(card_kind(part)) == 0) {
      return swap_words(part);
    }
    std::size_t done = 0;
    for (const Block& block : blocks_) {
      part.offset = block.offset;
      part.bytes = block.length;
      part.source = transfer_.has_source() ? &operands_[done] : nullptr;
      part.result = &found_[done];
      start_atomics(line_, destination_, part, Purpose::own);
      done += block.length;
    }
    line_.await_natives(line_.target.posted);
  }

  /// Every element that another rank has changed since we saw it goes another round.
  void swap_words(Transfer swap) {
    struct Element {
      std::int64_t offset;
      std::size_t packed;
    };
    std::pmr::vector<Element> open{pool_};
    for (const Block& block : blocks_) {
      for (std::size_t inside = 0; inside < block.length; inside += element_) {
        open.push_back({block.offset + static_cast<std::int64_t>(inside), open.size() * element_});
      }
    }
    swap.action = Action::compare_swap;
    swap.op = Op::replace;
    swap.bytes = element_;
    combined_.resize(found_.size());
    seen_.resize(found_.size());
    for (move(Action::get, found_); !open.empty();) {
      for (const Element& each : open) {
        combine(each.packed, element_);
        swap.offset = each.offset;
        swap.expected = &found_[each.packed];
        swap.source = &combined_[each.packed];
        swap.result = &seen_[each.packed];
        start_atomics(line_, destination_, swap, Purpose::own);
      }
      line_.await_natives(line_.target.posted);
      std::erase_if(open, [&](const Element& each) {
        const bool swapped = std::memcmp(&seen_[each.packed], &found_[each.packed], element_) == 0;
        std::memcpy(&found_[each.packed], &seen_[each.packed], element_);
        return swapped;
      });
    }
  }

  const Line& line_;
  const Destination& destination_;
  const Transfer& transfer_;
  std::size_t element_;
  std::pmr::memory_resource* pool_; ///< the lane's, so the sizes change only under the lock
  std::pmr::vector<Block> blocks_{pool_};
  std::pmr::vector<std::byte> operands_{pool_};
  std::pmr::vector<std::byte> found_{pool_};
  std::pmr::vector<std::byte> combined_{pool_};
  std::pmr::vector<std::byte> seen_{pool_};
};

} // namespace

void stage(const Line& line, const Destination& destination, const Transfer& transfer) {
  const transport::ChoreBlock block; // a callback's accumulate would wait for our own stripe
  const auto staging = std::allocate_shared<Staging>(
      std::pmr::polymorphic_allocator<>{&line.stream().lane().pool()}, line, destination, transfer);
  line.lend(staging, [&] { staging->run(); });
}

} // namespace farside::detail
