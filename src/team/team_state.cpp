#include "team/team_state.hpp"

#include <fcntl.h>

#include <algorithm>

namespace farside::detail {

TeamState::TeamState(std::shared_ptr<Process> process, transport::Engine& engine,
                     sync::Roster roster, const sync::Allgather& allgather)
    : process_{std::move(process)}, engine_{engine}, roster_{std::move(roster)} {
  struct Offer {
    std::uint64_t id;
    FileHandle file;
  } offer{};
  sync::Agreement agreement{"making a team", roster_.rank};
  Descriptor file;
  agreement.attempt(Step::create_segment, [&] {
    if (roster_.leads()) {
      file = create_shared_file("farside-team", sizeof(sync::BarrierWords));
      offer = {transport::random_id(), handle_of(file)};
    }
  });
  agreement.attempt(Step::reserve_segment, [&] {
    if (file) {
      reserve(file, 0, sizeof(sync::BarrierWords));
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
    words_ = Mapping{file, 0, sizeof(sync::BarrierWords)};
  });
  agreement.conclude(allgather);

  id_ = offer_of(0).id;
  courier_.emplace(engine_, roster_, id_, *this);
  barrier_.emplace(*courier_, *reinterpret_cast<sync::BarrierWords*>(words_.data()));
}

std::string TeamState::title() const { return text("a team of ", roster_.size()); }

void TeamState::check_running() const {
  if (engine_.is_stopped()) {
    fail(ErrorCode::invalid_argument, "the team's runtime has shut down");
  }
}

sync::Allgather TeamState::among_all(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return courier_->allgather(sync::Tag::gather, {}, mine, call);
  };
}

sync::Allgather TeamState::within_node(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return courier_->allgather(sync::Tag::node_gather, roster_.node_ranks, mine, call);
  };
}

void TeamState::barrier(const char* call) {
  check_running();
  barrier_->pass(call);
}

std::shared_ptr<TeamState> TeamState::as_one_node() {
  if (!one_node_ && roster_.spans_nodes() &&
      std::all_of(roster_.peers.begin(), roster_.peers.end(),
                  [](const transport::Peer* peer) { return peer->same_host; })) {
    one_node_ = std::make_shared<TeamState>(process_, engine_,
                                            sync::Roster{roster_.peers, roster_.rank, true},
                                            among_all("creating a window"));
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
  const sync::Allgather allgather = among_all("split");
  const std::vector<Bytes> choices = allgather(ByteWriter{}.value(Choice{color, key}).take());
  std::vector<std::pair<int, int>> members; // key and rank here
  for (int rank = 0; rank < roster_.size(); ++rank) {
    const auto choice = ByteReader{choices[static_cast<std::size_t>(rank)]}.value<Choice>();
    if (choice.color == color) {
      members.emplace_back(choice.key, rank);
    }
  }
  std::sort(members.begin(), members.end());

  std::vector<transport::Peer*> peers;
  std::vector<int> ranks;
  for (const auto& member : members) {
    ranks.push_back(member.second);
    peers.push_back(&roster_.peer(member.second));
  }
  const auto own = std::find(ranks.begin(), ranks.end(), roster_.rank) - ranks.begin();

  // Each new team sets itself up alone, but all of them succeed or fail together.
  std::shared_ptr<TeamState> made;
  std::optional<Error> failure;
  try {
    made = std::make_shared<TeamState>(
        process_, engine_, sync::Roster{std::move(peers), static_cast<int>(own)},
        [&](ByteSpan mine) { return courier_->allgather(sync::Tag::split, ranks, mine, "split"); });
  } catch (const Error& error) {
    failure = error;
  }
  sync::Agreement agreement{"splitting a team", roster_.rank};
  agreement.attempt("setting up its new team", [&] {
    if (failure && (failure->rank() == own || failure->code() == ErrorCode::peer_failed)) {
      throw Error{*failure};
    }
  });
  agreement.conclude(allgather);
  if (!made) {
    throw Error{*failure};
  }
  return made;
}

} // namespace farside::detail
