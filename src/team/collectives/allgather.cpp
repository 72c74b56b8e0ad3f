// The collective in which every rank gets a block of each, and the blocks differ in size.

#include "team/collectives/collectives.hpp"

#include <algorithm>
#include <cstring>

namespace farside::team {
namespace {

class Gathering {
public:
  Gathering(Relay& relay, std::span<std::byte> result) noexcept
      : relay_{relay}, rank_{static_cast<std::size_t>(relay.roster().rank)},
        ranks_{relay.roster().count()}, result_{result} {}

  void check(ByteSpan mine, Counts counts, std::size_t element) {
    if (counts.size() != ranks_) {
      fail(ErrorCode::invalid_argument, "there are ", counts.size(), " counts for ", ranks_,
           " ranks");
    }
    starts_.resize(ranks_ + 1);
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      std::size_t bytes = 0;
      if (__builtin_mul_overflow(counts[rank], element, &bytes) ||
          __builtin_add_overflow(starts_[rank], bytes, &starts_[rank + 1])) {
        fail(ErrorCode::invalid_argument, "the counts overflow");
      }
    }
    if (starts_.back() != result_.size() || blocks(rank_, rank_ + 1).size() != mine.size()) {
      fail(ErrorCode::invalid_argument, "the counts ask for ", starts_[rank_ + 1] - starts_[rank_],
           " bytes from this rank and ", starts_.back(), " in all, but the source has ",
           mine.size(), " and the result ", result_.size());
    }
    check_buffers(mine, mine.data() == blocks(rank_, rank_ + 1).data() ? mine : result_, true);
  }

  /// Tells ranks with other counts apart.
  [[nodiscard]] std::uint64_t digest() const noexcept {
    return digest_of(std::as_bytes(std::span{starts_}));
  }

  void from_riders(ByteSpan riders) const {
    while (!riders.empty()) {
      const auto rank = static_cast<std::size_t>(ByteReader{riders}.value<int>());
      const std::span<std::byte> block = blocks(rank, rank + 1);
      std::ranges::copy(riders.subspan(sizeof(int), block.size()), block.begin());
      riders = riders.subspan(sizeof(int) + block.size());
    }
  }

  /// Bruck's algorithm, in place. A rank holds the blocks from its own onwards, round the end, and
  /// each step doubles them.
  void in_log_steps(ByteSpan mine) const {
    if (!mine.empty()) {
      std::memmove(blocks(rank_, rank_ + 1).data(), mine.data(), mine.size());
    }
    for (std::size_t distance = 1; distance < ranks_; distance *= 2) {
      const std::size_t share = std::min(distance, ranks_ - distance);
      const std::size_t from = (rank_ + distance) % ranks_;
      const auto to = static_cast<int>((rank_ + ranks_ - distance) % ranks_);
      const auto wrapped = [&](std::size_t first) {
        return blocks(0, std::max(first + share, ranks_) - ranks_);
      };
      relay_.exchange(to, blocks(rank_, rank_ + share), static_cast<int>(from),
                      blocks(from, from + share));
      relay_.exchange(to, wrapped(rank_), static_cast<int>(from), wrapped(from));
    }
  }

private:
  [[nodiscard]] std::span<std::byte> blocks(std::size_t first, std::size_t end) const noexcept {
    return result_.subspan(starts_[first], starts_[std::min(end, ranks_)] - starts_[first]);
  }

  Relay& relay_;
  std::size_t rank_;
  std::size_t ranks_;
  std::span<std::byte> result_;
  std::vector<std::size_t> starts_;
};

} // namespace

void allgatherv(Relay& relay, ByteSpan mine, std::span<std::byte> result, Counts counts,
                std::size_t element) {
  const Roster& roster = relay.roster();
  const bool rides = result.size() + roster.count() * sizeof(int) <= longest_rider;
  Consensus consensus{relay, {.kind = Signature::Kind::allgatherv, .bytes = result.size()}};
  Gathering gathering{relay, result};
  Bytes rider;
  consensus.attempt([&] {
    gathering.check(mine, counts, element);
    consensus.insist_on(gathering.digest());
    if (rides) {
      rider = ByteWriter{}.value(roster.rank).append(mine).take();
    }
  });
  if (const Ballot all = consensus.reach({rides ? std::optional{ByteSpan{rider}} : std::nullopt});
      all.rider) {
    gathering.from_riders(*all.rider);
  } else {
    gathering.in_log_steps(mine);
  }
}

} // namespace farside::team
