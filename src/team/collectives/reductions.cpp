// The collectives in which all ranks have buffers of one size.

#include "team/collectives/collectives.hpp"
#include "team/collectives/hypercube.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

namespace farside::team {
namespace {

using Kind = Signature::Kind;
using Scratch = std::unique_ptr<std::byte[]>; // NOLINT(*-avoid-c-arrays): a vector would be zeroed

Scratch make_scratch(std::size_t bytes) {
  return std::make_unique_for_overwrite<std::byte[]>(bytes); // NOLINT(*-avoid-c-arrays)
}

class Scan {
public:
  Scan(Relay& relay, const Signature& call) noexcept
      : relay_{relay}, rank_{relay.roster().rank}, ranks_{relay.roster().size()}, call_{call} {}

  void run(Consensus& consensus, ByteSpan source, std::span<std::byte> result) {
    const auto ranks = static_cast<std::size_t>(ranks_);
    const bool rides = source.size() + sizeof rank_ <= longest_rider / ranks;
    // A chain takes a step for each rank, which pays once there are pieces to keep all of them
    // busy.
    const bool chains = source.size() / ranks >= longest_rider;
    const std::size_t piece = chains ? std::min(source.size(), chain_piece) : source.size();
    Bytes rider;
    Scratch scratch;
    consensus.attempt([&] {
      if (rides) {
        rider = ByteWriter{}.value(rank_).append(source).take();
      } else {
        scratch = make_scratch(2 * piece);
      }
    });
    if (const Ballot all = consensus.reach({rides ? std::optional{ByteSpan{rider}} : std::nullopt});
        all.rider) {
      return from_riders(*all.rider, result);
    }
    for (std::size_t done = 0; done < source.size(); done += piece) {
      const std::size_t bytes = std::min(piece, source.size() - done);
      scan_piece(source.subspan(done, bytes), result.subspan(done, bytes), scratch.get(), chains);
    }
  }

private:
  static constexpr std::size_t chain_piece = std::size_t{252} << 10;

  [[nodiscard]] bool is_inclusive() const noexcept { return call_.kind == Kind::scan; }
  /// The first operand is only copied.
  void absorb(std::byte* into, ByteSpan operand, bool is_first) const noexcept {
    if (is_first) {
      std::ranges::copy(operand, into);
    } else {
      kernel_for(call_.type, call_.op)(into, operand.data(), operand.size() / size_of(call_.type));
    }
  }

  void from_riders(ByteSpan riders, std::span<std::byte> result) const {
    const std::size_t record = sizeof rank_ + result.size();
    std::vector<ByteSpan, PersistentAllocator<ByteSpan>> by_rank(static_cast<std::size_t>(ranks_));
    for (; !riders.empty(); riders = riders.subspan(record)) {
      by_rank.at(static_cast<std::size_t>(ByteReader{riders}.value<int>())) =
          riders.subspan(sizeof rank_, result.size());
    }
    for (int rank = 0; rank < rank_ + (is_inclusive() ? 1 : 0); ++rank) {
      absorb(result.data(), by_rank[static_cast<std::size_t>(rank)], rank == 0);
    }
  }

  void scan_piece(ByteSpan source, std::span<std::byte> result, std::byte* scratch,
                  bool chains) const {
    const std::size_t bytes = source.size();
    // What this rank passes on: its own elements, and those that it has heard of.
    const std::span partial = is_inclusive() ? result : std::span{scratch, bytes};
    std::memmove(partial.data(), source.data(), bytes);
    const auto step = [&](int distance, ByteSpan out, bool receives) {
      relay_.exchange(rank_ + distance, distance < ranks_ - rank_ ? out : ByteSpan{},
                      rank_ - distance, receives && distance <= rank_ ? bytes : 0,
                      [&](std::size_t offset, ByteSpan part) {
                        absorb(&partial[offset], part, false);
                        if (!is_inclusive()) {
                          absorb(&result[offset], part, distance == 1);
                        }
                      });
    };
    if (chains) {
      step(1, {}, true);
      step(1, partial, false);
      return;
    }
    for (int distance = 1; distance < ranks_; distance *= 2) {
      std::ranges::copy(partial, scratch + bytes); // since it changes while it is being sent
      step(distance, {scratch + bytes, bytes}, true);
    }
  }

  Relay& relay_;
  int rank_;
  int ranks_;
  Signature call_;
};

} // namespace

void check_reduction(const Roster& roster, const Signature& call, ByteSpan source,
                     ByteSpan result) {
  if (!supports(call.type, call.op) || call.op == Op::replace || call.op == Op::no_op) {
    fail(ErrorCode::invalid_argument, name_of(call.op), " cannot reduce ", name_of(call.type));
  }
  if (call.kind == Kind::reduce) {
    roster.check(call.root);
  }
  const bool has_result = call.kind != Kind::reduce || call.root == roster.rank;
  if (source.size() % size_of(call.type) != 0 || (has_result && result.size() != source.size())) {
    fail(ErrorCode::invalid_argument, "the source has ", source.size(), " bytes and the result ",
         result.size(), ", but both need the same number of whole elements of ",
         name_of(call.type));
  }
  check_buffers(source, has_result ? result : ByteSpan{}, true);
}

void reduce(Relay& relay, const Signature& call, ByteSpan source, std::span<std::byte> result) {
  const Roster& roster = relay.roster();
  Consensus consensus{relay, call};
  consensus.attempt([&] { check_reduction(roster, call, source, result); });
  if (call.kind == Kind::scan || call.kind == Kind::exclusive_scan) {
    return Scan{relay, call}.run(consensus, source, result);
  }
  const bool has_result = call.kind == Kind::allreduce || call.root == roster.rank;
  if (source.size() <= longest_rider) {
    const Ballot all = consensus.reach({source});
    if (has_result) {
      std::ranges::copy(all.rider.value_or(ByteSpan{}), result.begin());
    }
    return;
  }
  std::optional<Hypercube> cube;
  Scratch scratch;
  consensus.attempt([&] {
    cube.emplace(relay, call.root, source.size(), size_of(call.type));
    if (!has_result) {
      scratch = make_scratch(source.size());
      result = {scratch.get(), source.size()};
    }
  });
  consensus.reach({});
  cube.value().reduce_to_parts(kernel_for(call.type, call.op), source, result);
  if (call.kind == Kind::allreduce) {
    cube.value().gather_everywhere(result, false);
  } else {
    cube.value().gather_at_root(result);
  }
}

void broadcast(Relay& relay, std::span<std::byte> data, int root) {
  const Roster& roster = relay.roster();
  Consensus consensus{relay, {.kind = Kind::broadcast, .root = root, .bytes = data.size()}};
  std::optional<Hypercube> cube;
  consensus.attempt([&] {
    roster.check(root);
    check_buffers(data, data, true);
    if (data.size() > longest_rider) {
      cube.emplace(relay, root, data.size(), 1);
    }
  });
  if (!cube) {
    const Ballot all = consensus.reach({root == roster.rank ? data : ByteSpan{}});
    if (root != roster.rank) {
      std::ranges::copy(all.rider.value_or(ByteSpan{}), data.begin());
    }
    return;
  }
  consensus.reach({});
  cube->scatter_from_root(data);
  cube->gather_everywhere(data, true);
}

} // namespace farside::team
