#include "window/reduction.hpp"

#include "data/kernels.hpp"
#include "team/collectives/collectives.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace farside::detail {
namespace {

/// Up to here the data travels with the ranks' agreement, which is quicker than a second meeting.
constexpr std::size_t longest_by_letters = 2048;

bool contains(std::span<std::byte> segment, const SegmentReduction& call) noexcept {
  return call.bytes <= segment.size() &&
         std::max(call.source, call.result) <= segment.size() - call.bytes;
}

/// The segments of a team on one node, by its ranks. Empty unless all are mapped and long enough.
std::vector<std::byte*> find_mapped(const team::Roster& among, const Segments& segments,
                                    const team::Roster& roster, const SegmentReduction& call) {
  std::vector<std::byte*> bases;
  bases.reserve(among.count());
  for (int member = 0; member < among.size(); ++member) {
    const auto rank = std::ranges::find(roster.node_ranks, among.id_of(member),
                                        [&](int each) { return roster.id_of(each); });
    if (rank == roster.node_ranks.end() || !contains(segments.find(*rank)->memory, call)) {
      return {};
    }
    bases.push_back(segments.find(*rank)->memory.data());
  }
  return bases;
}

/// Each rank alone reads and writes one share of every segment, so all get the same bits, and the
/// source may be the result.
void reduce_share(std::span<std::byte* const> bases, std::size_t share,
                  const SegmentReduction& call) noexcept {
  constexpr std::size_t line = 64; // holds whole elements
  const std::size_t lines = (call.bytes + line - 1) / line;
  const auto border = [&](std::size_t index) {
    return std::min(call.bytes, lines * index / bases.size() * line);
  };
  const Kernel kernel = kernel_for(call.type, call.op);
  alignas(line) std::array<std::byte, 16 << 10> piece;
  for (std::size_t at = border(share), end = border(share + 1); at < end; at += piece.size()) {
    const std::size_t bytes = std::min(piece.size(), end - at);
    std::memcpy(piece.data(), bases.front() + call.source + at, bytes);
    for (const std::byte* const base : bases.subspan(1)) {
      kernel(piece.data(), base + call.source + at, bytes / size_of(call.type));
    }
    for (std::byte* const base : bases) {
      std::memcpy(base + call.result + at, piece.data(), bytes);
    }
  }
}

} // namespace

void allreduce(TeamState& among, const Segments& segments, const team::Roster& roster,
               const SegmentReduction& call) {
  const std::span<std::byte> own = segments.find(roster.rank)->memory;
  const std::array offsets{call.source, call.result};
  const team::Signature signature{team::Signature::Kind::allreduce,
                                  call.type,
                                  call.op,
                                  no_rank,
                                  call.bytes,
                                  digest_of(std::as_bytes(std::span{offsets}))};
  const bool fits = contains(own, call);
  const ByteSpan source = fits ? own.subspan(call.source, call.bytes) : ByteSpan{};
  const std::span<std::byte> result = fits ? own.subspan(call.result, call.bytes) : own.first(0);

  if (!fits || (call.bytes > longest_by_letters && !among.roster().spans_nodes())) {
    team::Consensus consensus{among.relay(), signature};
    std::vector<std::byte*> bases;
    consensus.attempt([&] {
      if (!fits) {
        fail(ErrorCode::out_of_range, call.bytes, " bytes at offset ", call.source, " or ",
             call.result, " lie outside its segment of ", own.size());
      }
      team::check_reduction(among.roster(), signature, source, result);
      bases = find_mapped(among.roster(), segments, roster, call);
    });
    if (consensus.reach({.sum = bases.empty() ? 1U : 0U}).sum == 0) {
      reduce_share(bases, static_cast<std::size_t>(among.roster().rank), call);
      return among.barrier("allreduce");
    }
  }
  team::reduce(among.relay(), signature, source, result);
}

} // namespace farside::detail
