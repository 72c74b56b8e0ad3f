#include "team/collectives/consensus.hpp"

#include "data/kernels.hpp"

#include <array>
#include <cstring>

namespace farside::team {
namespace {

using Kind = Signature::Kind;

/// Starts each letter, and speaks for some of the ranks. The rider or the error's text follows.
struct Summary {
  Signature signature;
  std::uint64_t sum;
  std::int32_t rank; ///< whose signature, or error, it is
  ErrorCode error;   ///< 0 for none
  std::uint64_t has_rider;
};

Summary summary_of(ByteSpan letter) { return ByteReader{letter}.value<Summary>(); }

Bytes letter_of(const Summary& summary, ByteSpan rest) {
  Bytes letter = persist([&] { return Bytes(sizeof summary + rest.size()); });
  std::memcpy(letter.data(), &summary, sizeof summary);
  std::ranges::copy(rest, letter.begin() + sizeof summary);
  return letter;
}

Bytes letter_of(const Error& error, int rank) {
  return letter_of({{}, 0, rank, error.code(), 0},
                   std::as_bytes(std::span{std::string_view{error.what()}}));
}

std::string describe(const Summary& summary) {
  const Signature& call = summary.signature;
  return text("rank ", summary.rank, " called ", call.name(), " with ",
              call.kind == Kind::alltoallv ? "elements of " : "", call.bytes, " bytes",
              call.op != Op::no_op ? text(" of ", name_of(call.type), " and ", name_of(call.op))
                                   : "",
              call.root != no_rank ? text(" and root ", call.root) : "");
}

} // namespace

const char* Signature::name() const noexcept {
  static constexpr std::array names{"allreduce",
                                    "reduce",
                                    "scan",
                                    "exclusive_scan",
                                    "broadcast",
                                    "alltoall",
                                    "alltoallv",
                                    "alltoallv",
                                    "fence",
                                    "allgatherv",
                                    "a collective call",
                                    "allocate_symmetric",
                                    "reallocate_symmetric",
                                    "deallocate_symmetric"};
  return names.at(static_cast<std::size_t>(kind));
}

void Consensus::merge(ByteSpan theirs) {
  Summary first = summary_of(known_);
  const Summary second = summary_of(theirs);
  if (first.error != ErrorCode{} || second.error != ErrorCode{}) {
    if (first.error == ErrorCode{} || (second.error != ErrorCode{} && second.rank < first.rank)) {
      known_ = copy_bytes(theirs);
    }
    return;
  }
  if (first.signature != second.signature) {
    known_ = letter_of(blame(second.rank, ErrorCode::invalid_argument,
                             "the ranks disagree: ", describe(second), ", and ", describe(first),
                             first.signature.rest != second.signature.rest
                                 ? ", and their other arguments differ"
                                 : ""),
                       second.rank);
    return;
  }
  first.sum += second.sum;
  first.has_rider &= second.has_rider;
  const ByteSpan rider = theirs.subspan(sizeof second);
  const Signature& call = first.signature;
  if (first.has_rider == 0) {
    known_.resize(sizeof first);
  } else if (call.kind != Kind::allreduce && call.kind != Kind::reduce) {
    persist([&] { known_.insert(known_.end(), rider.begin(), rider.end()); });
  } else if (theirs.size() == known_.size()) {
    kernel_for(call.type, call.op)(known_.data() + sizeof first, rider.data(),
                                   rider.size() / size_of(call.type));
  }
  std::memcpy(known_.data(), &first, sizeof first);
}

bool Consensus::meet_at(Board& board) {
  const Roster& roster = relay_.roster();
  relay_.courier().engine().show_order_with_server();
  board.pin_up(roster.rank, known_);
  bool fits = true;
  for (int rank = 0; rank < roster.size(); ++rank) {
    fits = !relay_.read(rank).empty() && fits;
  }
  board.prepare_next(roster.rank);
  relay_.courier().engine().show_order_with_server();
  for (int rank = 0; fits && rank < roster.size(); ++rank) {
    if (const ByteSpan letter = board.read(rank).value_or(ByteSpan{}); rank == 0) {
      persist([&] { known_.assign(letter.begin(), letter.end()); });
    } else {
      merge(letter);
    }
  }
  return fits;
}

void Consensus::meet_by_letters() {
  for (const Hop& hop : relay_.schedule()) {
    if (hop.to != no_rank) {
      relay_.send(hop.to, known_);
    }
    if (hop.from == no_rank) {
      continue;
    }
    Bytes theirs = relay_.receive(hop.from);
    if (hop.news != Hop::News::of_later_ranks) {
      known_.swap(theirs);
    }
    if (hop.news != Hop::News::of_all) {
      merge(theirs);
    }
  }
}

Ballot Consensus::reach(const Ballot& mine, const char* call) {
  relay_.begin(call != nullptr ? call : signature_.name());
  const int rank = relay_.roster().rank;
  const std::optional<Error>& failure = agreement_.failure();
  known_ = failure ? letter_of(*failure, rank)
                   : letter_of({signature_, mine.sum, rank, {}, mine.rider ? 1U : 0U},
                               mine.rider.value_or(ByteSpan{}));
  if (Board* const board = relay_.board(); board == nullptr || !meet_at(*board)) {
    meet_by_letters();
  }
  const Summary all = summary_of(known_);
  const ByteSpan rest = ByteSpan{known_}.subspan(sizeof all);
  if (all.error != ErrorCode{}) [[unlikely]] {
    throw blame(all.rank, all.error,
                std::string_view{reinterpret_cast<const char*>(rest.data()), rest.size()});
  }
  return {all.has_rider != 0 ? std::optional{rest} : std::nullopt, all.sum};
}

bool holds_anywhere(Relay& relay, bool holds, const char* call) {
  return or_resign(relay.courier().engine(), [&] {
    return Consensus{relay, {Kind::poll}}.reach({.sum = holds ? 1U : 0U}, call).sum != 0;
  });
}

} // namespace farside::team
