#include "team/team_state.hpp"

#include "core/free_descriptors.hpp"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace farside::detail {
namespace {

constexpr std::string_view connecting = "connecting between nodes";

/// A back end that finds no descriptor for a connection can only give the peer up for good. So
/// this looks beforehand, when a failure can still be agreed.
void check_descriptors_for(const team::Roster& roster) {
  if (!roster.spans_nodes()) {
    return;
  }
  // Each round of an allgather or a barrier has two partners, and both ends may dial at once.
  const std::size_t rounds = static_cast<std::size_t>(std::bit_width(roster.peers.size() - 1) +
                                                      std::bit_width(roster.leaders.size() - 1));
  require_free_descriptors(4 * rounds);
}

} // namespace

TeamState::TeamState(KeepAlive keep_alive, transport::Engine& engine, team::Roster roster)
    : keep_alive_{std::move(keep_alive)}, engine_{engine}, roster_{std::move(roster)},
      subject_{text("a team of ", roster_.size())} {}

void TeamState::set_up(const team::Allgather& allgather) {
  struct Offer {
    std::uint64_t id;
    FileHandle file;
  } offer{};
  team::Agreement agreement{"making a team", roster_.rank};
  const std::size_t slots = roster_.spans_nodes() || roster_.size() > team::Board::most_ranks
                                ? 0
                                : team::Board::slots_for(roster_.size());
  const std::size_t bytes = sizeof(team::BarrierWords) + slots * sizeof(team::Board::Slot);
  static_assert(sizeof(team::BarrierWords) % alignof(team::Board::Slot) == 0);
  Descriptor file;
  agreement.attempt(Step::create_segment, [&] {
    if (roster_.leads()) {
      file = create_shared_file("farside-team", bytes);
      offer = {transport::random_id(), handle_of(file)};
    }
  });
  agreement.attempt(Step::reserve_segment, [&] {
    if (file) {
      reserve(file, 0, bytes);
    }
  });
  const std::vector<Bytes> offers = agreement.conclude(allgather, ByteWriter{}.value(offer).take());
  const auto offer_of = [&](int rank) {
    return ByteReader{offers[static_cast<std::size_t>(rank)]}.value<Offer>();
  };
  agreement.attempt(Step::map_segment, [&] {
    if (!file) {
      file = open_handle(offer_of(roster_.node_ranks.front()).file, O_RDWR);
    }
    words_ = Mapping{file, 0, bytes};
  });
  agreement.attempt(connecting, [&] { check_descriptors_for(roster_); });
  agreement.conclude(allgather);

  id_ = offer_of(0).id;
  courier_.emplace(engine_, roster_, id_, subject_);
  barrier_.emplace(*courier_, *reinterpret_cast<team::BarrierWords*>(words_.data()), "barrier");
  const team::Board board{
      {reinterpret_cast<team::Board::Slot*>(words_.data() + sizeof(team::BarrierWords)), slots}};
  split_barrier_.emplace(
      relay_.emplace(*courier_, slots != 0 ? std::optional{board} : std::nullopt));
}

void TeamState::connect() {
  if (roster_.spans_nodes()) {
    (void)among_all("making a team")({});
    barrier("making a team");
  }
}

void TeamState::check_running() const {
  if (engine_.is_stopped()) {
    fail(ErrorCode::invalid_argument, "the team's runtime has shut down");
  }
}

team::Allgather TeamState::among_all(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return courier_->allgather(team::Tag::gather, {}, mine, call);
  };
}

team::Allgather TeamState::within_node(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return courier_->allgather(team::Tag::node_gather, roster_.node_ranks, mine, call);
  };
}

void TeamState::barrier(const char* call) {
  check_running();
  barrier_->pass(call);
}

team::Relay& TeamState::relay() {
  check_running();
  return *relay_;
}

team::SplitBarrier& TeamState::split_barrier() {
  check_running();
  return *split_barrier_;
}

std::shared_ptr<TeamState> TeamState::part(std::span<const int> ranks, bool as_one_node) const {
  std::vector<transport::Peer*> peers;
  std::vector<std::uint64_t> nodes;
  for (const int rank : ranks) {
    peers.push_back(&roster_.peer(rank));
    nodes.push_back(
        as_one_node ? 0
                    : static_cast<std::uint64_t>(roster_.nodes[static_cast<std::size_t>(rank)]));
  }
  const auto own = std::find(ranks.begin(), ranks.end(), roster_.rank) - ranks.begin();
  return std::make_shared<TeamState>(keep_alive_, engine_,
                                     team::Roster{std::move(peers), static_cast<int>(own), nodes});
}

std::shared_ptr<TeamState> TeamState::as_one_node() {
  if (!one_node_ && roster_.spans_nodes() &&
      std::all_of(roster_.peers.begin(), roster_.peers.end(),
                  [](const transport::Peer* peer) { return peer->same_host; })) {
    const std::shared_ptr<TeamState> made = persist([this] {
      std::vector<int> ranks(roster_.peers.size());
      std::iota(ranks.begin(), ranks.end(), 0);
      return part(ranks, true);
    });
    made->set_up(among_all("creating a window"));
    one_node_ = made;
    for (transport::Peer* peer : roster_.peers) {
      engine_.watch(*peer); // the direct path never waits
    }
  }
  return one_node_;
}

std::shared_ptr<TeamState> TeamState::split(int color, int key) {
  struct Choice {
    int color;
    int key;
  };
  const team::Allgather allgather = among_all("split");
  team::Agreement agreement{"splitting a team", roster_.rank};
  agreement.attempt(connecting, [&] { check_descriptors_for(roster_); });
  const std::vector<Bytes> choices =
      agreement.conclude(allgather, ByteWriter{}.value(Choice{color, key}).take());
  const auto choice_of = [&](int rank) {
    return ByteReader{choices[static_cast<std::size_t>(rank)]}.value<Choice>();
  };
  std::vector<int> ranks;
  persist([&] { ranks.reserve(choices.size()); });
  for (int rank = 0; rank < roster_.size(); ++rank) {
    if (choice_of(rank).color == color) {
      ranks.push_back(rank);
    }
  }
  std::sort(ranks.begin(), ranks.end(), [&](int one, int other) {
    return std::pair{choice_of(one).key, one} < std::pair{choice_of(other).key, other};
  });

  // Each new team sets itself up alone, but all of them succeed or fail together.
  std::shared_ptr<TeamState> made = persist([&] { return part(ranks, false); });
  const int own = made->roster().rank;
  std::optional<Error> failure;
  try {
    made->set_up([this, &ranks](ByteSpan mine) {
      return courier_->allgather(team::Tag::split, ranks, mine, "split");
    });
  } catch (const Error& error) {
    failure = error;
  }
  agreement.attempt("setting up its new team", [&] {
    if (failure && (failure->rank() == own || failure->code() == ErrorCode::peer_failed)) {
      throw Error{*failure};
    }
  });
  agreement.conclude(allgather);
  if (failure) {
    throw Error{*failure};
  }
  made->connect();
  return made;
}

std::shared_ptr<TeamState> TeamState::subset(std::span<const int> ranks, std::uint64_t tag) {
  check_running();
  std::vector<int> sorted = persist([&] { return std::vector(ranks.begin(), ranks.end()); });
  std::ranges::sort(sorted);
  if (!std::ranges::binary_search(sorted, roster_.rank) ||
      std::ranges::adjacent_find(sorted) != sorted.end() || !roster_.has(sorted.front()) ||
      !roster_.has(sorted.back())) {
    fail(ErrorCode::invalid_argument, "a subset of a team of ", roster_.size(),
         " needs distinct ranks of it, the caller's among them, and rank ", roster_.rank,
         " has listed ", ranks.empty() ? "none" : team::list_ranks(ranks));
  }
  // A group of their own keeps its letters apart from those of the team and of other subsets.
  const Bytes name = ByteWriter{}.value(id_).value(tag).append(std::as_bytes(ranks)).take();
  const team::Courier among{engine_, roster_, digest_of(name), subject_};
  std::shared_ptr<TeamState> made = persist([&] { return part(ranks, false); });
  made->set_up([&among, &ranks](ByteSpan mine) {
    return among.allgather(team::Tag::split, ranks, mine, "subset");
  });
  made->connect();
  return made;
}

} // namespace farside::detail
