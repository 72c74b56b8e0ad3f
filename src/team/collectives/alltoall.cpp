// The collectives in which each rank has a block for each other.

#include "team/collectives/collectives.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace farside::team {
namespace {

using Kind = Signature::Kind;

/// Blocks up to this size are worth forwarding, to save steps.
constexpr std::size_t longest_forwarded = 256;
constexpr std::size_t least_ranks_to_forward = 6;

/// A buffer, cut into a block for each rank.
template <class Span> class Blocks {
public:
  Blocks() = default;
  Blocks(Span all, std::size_t ranks) noexcept : all_{all}, common_{all.size() / ranks} {}
  Blocks(Span all, Counts counts, std::size_t element, std::size_t ranks, const char* name)
      : all_{all} {
    if (counts.size() != ranks || counts.data() == nullptr) {
      fail(ErrorCode::invalid_argument, "the ", name, " has ", counts.size(),
           " counts, in a team of ", ranks);
    }
    ends_.reserve(ranks);
    std::size_t end = 0;
    for (const std::size_t count : counts) {
      if (count > (all.size() - end) / element) {
        fail(ErrorCode::invalid_argument, "the counts up to rank ", ends_.size(), " exceed the ",
             all.size() / element, " elements of the ", name);
      }
      ends_.push_back(end += count * element);
    }
  }

  [[nodiscard]] Span all() const noexcept { return all_; }
  Span operator[](std::size_t rank) const noexcept {
    if (ends_.empty()) {
      return all_.subspan(rank * common_, common_);
    }
    const std::size_t begin = rank == 0 ? 0 : ends_[rank - 1];
    return all_.subspan(begin, ends_[rank] - begin);
  }

private:
  Span all_;
  std::size_t common_ = 0;
  std::vector<std::size_t> ends_;
};

class AllToAll {
public:
  AllToAll(Relay& relay, const Signature& call)
      : consensus{relay, call}, ranks{relay.roster().count()}, relay_{relay},
        own_{static_cast<std::size_t>(relay.roster().rank)}, is_even_{call.kind !=
                                                                      Kind::alltoallv} {}

  /// False, on every rank and before anything has moved, if some expect other sizes than are sent.
  bool run() {
    Ballot mine;
    Bytes rider;
    consensus.attempt([&] {
      check_buffers(source.all(), result.all(), false);
      mine.sum = is_even_ ? 0 : imbalance();
      if (source.all().size() + 8 * (ranks + 1) <= longest_rider / ranks) {
        mine.rider = rider = pack();
      }
      if (is_even_ && ranks >= least_ranks_to_forward && source[0].size() <= longest_forwarded) {
        scratch_.resize(2 * source.all().size());
      }
    });
    const Ballot all = consensus.reach(mine);
    if (all.sum != 0) {
      return false;
    }
    if (all.rider) {
      unpack(*all.rider);
    } else if (!scratch_.empty()) {
      forward();
    } else {
      exchange_in_pairs();
    }
    return true;
  }

  Consensus consensus;
  const std::size_t ranks;
  Blocks<ByteSpan> source;
  Blocks<std::span<std::byte>> result;

private:
  [[nodiscard]] std::size_t ahead(std::size_t distance) const noexcept {
    return (own_ + distance) % ranks;
  }
  [[nodiscard]] std::size_t behind(std::size_t distance) const noexcept {
    return ahead(ranks - distance);
  }

  /// Adds up to 0 over all ranks if every block has one size at both its ends.
  [[nodiscard]] std::uint64_t imbalance() const noexcept {
    const auto hash = [](std::size_t from, std::size_t to, std::size_t bytes) {
      const std::array words{from, to, bytes};
      return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&words), sizeof words});
    };
    std::uint64_t sum = 0;
    for (std::size_t rank = 0; rank != ranks; ++rank) {
      sum += hash(own_, rank, source[rank].size()) - hash(rank, own_, result[rank].size());
    }
    return sum;
  }

  [[nodiscard]] Bytes pack() const {
    ByteWriter out;
    out.value(own_);
    for (std::size_t rank = 0; rank != ranks; ++rank) {
      out.bytes(source[rank]);
    }
    return out.take();
  }
  void unpack(ByteSpan riders) const {
    for (ByteReader in{riders}; !in.empty();) {
      const std::span place = result[in.value<std::size_t>() % ranks];
      for (std::size_t rank = 0; rank != ranks; ++rank) {
        if (const ByteSpan block = in.bytes(); rank == own_ && block.size() == place.size()) {
          std::ranges::copy(block, place.begin());
        }
      }
    }
  }

  /// Each byte moves once.
  void exchange_in_pairs() const {
    for (std::size_t distance = 1; distance != ranks; ++distance) {
      relay_.exchange(static_cast<int>(ahead(distance)), source[ahead(distance)],
                      static_cast<int>(behind(distance)), result[behind(distance)]);
    }
    std::ranges::copy(source[own_], result[own_].begin());
  }

  /// Bruck's algorithm: a block that has to go a certain distance takes one step for each of its
  /// bits. On the way it lies where a block from that far behind will end.
  void forward() {
    for (std::size_t distance = 0; distance != ranks; ++distance) {
      std::ranges::copy(source[ahead(distance)], result[behind(distance)].begin());
    }
    const std::size_t block = source[0].size();
    std::byte* const out = scratch_.data();
    std::byte* const in = out + scratch_.size() / 2;
    for (std::size_t bit = 1; bit < ranks; bit *= 2) {
      const auto for_each_moved = [&](auto visit) {
        std::size_t offset = 0;
        for (std::size_t distance = bit; distance < ranks; distance = (distance + 1) | bit) {
          visit(result[behind(distance)].data(), std::exchange(offset, offset + block));
        }
        return offset;
      };
      const std::size_t bytes = for_each_moved(
          [&](const std::byte* place, std::size_t at) { std::copy_n(place, block, out + at); });
      relay_.exchange(static_cast<int>(ahead(bit)), {out, bytes}, static_cast<int>(behind(bit)),
                      {in, bytes});
      for_each_moved([&](std::byte* place, std::size_t at) { std::copy_n(in + at, block, place); });
    }
  }

  Relay& relay_;
  std::size_t own_;
  bool is_even_;
  Bytes scratch_;
};

void check_element(std::size_t element) {
  if (element == 0) {
    fail(ErrorCode::invalid_argument, "an element cannot have 0 bytes");
  }
}

/// Collective. What each rank will send to this one. `check` is its attempt at the arguments.
template <class Check>
std::vector<std::size_t> learn_counts(Relay& relay, Counts sent, Check check) {
  std::vector<std::size_t> received;
  AllToAll counts{relay, {.kind = Kind::counts, .bytes = sent.size_bytes()}};
  counts.consensus.attempt([&] {
    check(counts.ranks);
    received.resize(counts.ranks);
    counts.source = {std::as_bytes(sent), counts.ranks};
    counts.result = {std::as_writable_bytes(std::span{received}), counts.ranks};
  });
  counts.run();
  return received;
}

} // namespace

void alltoall(Relay& relay, ByteSpan source, std::span<std::byte> result, std::size_t element) {
  AllToAll all{relay, {.kind = Kind::alltoall, .bytes = source.size()}};
  all.consensus.attempt([&] {
    check_element(element);
    if (source.size() != result.size() || source.size() % element != 0 ||
        source.size() / element % all.ranks != 0) {
      fail(ErrorCode::invalid_argument, "the source has ", source.size() / element,
           " elements and the result ", result.size() / element,
           ", but both need the same multiple of ", all.ranks);
    }
    all.source = {source, all.ranks};
    all.result = {result, all.ranks};
  });
  all.run();
}

void alltoallv(Relay& relay, ByteSpan source, Counts sent, std::span<std::byte> result,
               Counts received, std::size_t element) {
  const Signature call{.kind = Kind::alltoallv, .bytes = element};
  AllToAll all{relay, call};
  all.consensus.attempt([&] {
    check_element(element);
    all.source = {source, sent, element, all.ranks, "source"};
    all.result = {result, received, element, all.ranks, "result"};
  });
  if (all.run()) {
    return;
  }
  const std::vector<std::size_t> coming = learn_counts(relay, sent, [](std::size_t /*ranks*/) {});
  Consensus verdict{relay, call};
  verdict.attempt([&] {
    if (const auto [is, expected] = std::ranges::mismatch(coming, received); is != coming.end()) {
      fail(ErrorCode::invalid_argument, "it expects ", *expected, " elements from rank ",
           is - coming.begin(), ", which sends ", *is);
    }
  });
  verdict.reach({});
}

void alltoallv(Relay& relay, ByteSpan source, Counts sent, std::size_t element,
               const std::function<std::span<std::byte>(Counts)>& make_room) {
  Blocks<ByteSpan> blocks;
  const std::vector<std::size_t> coming = learn_counts(relay, sent, [&](std::size_t ranks) {
    check_element(element);
    blocks = {source, sent, element, ranks, "source"};
  });
  AllToAll all{relay, {.kind = Kind::alltoallv, .bytes = element}};
  all.consensus.attempt([&] {
    all.source = std::move(blocks);
    all.result = {make_room(coming), coming, element, all.ranks, "result"};
  });
  all.run();
}

} // namespace farside::team
