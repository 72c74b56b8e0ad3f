#include "team/team_state.hpp"

#include "core/free_descriptors.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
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
  const auto rounds =
      static_cast<std::size_t>(std::bit_width(roster.count() - 1) +
                               std::bit_width(static_cast<std::size_t>(roster.node_count() - 1)));
  require_free_descriptors(4 * rounds);
}

/// A part that is being made, whose members may have given the making up before it began.
class Offshoot final : public team::Subject {
public:
  Offshoot(const team::Courier& parent, const char* call)
      : Subject{text("a team of ", parent.roster().size())}, parent_{parent}, call_{call} {}

  [[nodiscard]] std::optional<Error> interruption() const override {
    const int lost = parent_.reported_loss();
    return lost != no_rank ? std::optional{parent_.roster().loss_of(lost, text(call_, " failed"))}
                           : std::nullopt;
  }

private:
  const team::Courier& parent_;
  const char* call_;
};

} // namespace

TeamState::TeamState(KeepAlive keep_alive, transport::Engine& engine, team::Roster::Members members,
                     Bytes contact)
    : keep_alive_{std::move(keep_alive)}, engine_{engine}, roster_{engine.peers(),
                                                                   std::move(members)},
      contact_{std::move(contact)}, subject_{text("a team of ", roster_.size())} {
  engine.note_team(roster_.spans_nodes() ? roster_.size() : 1);
}

TeamState::~TeamState() {
  if (roster_.overlay) {
    engine_.directory().leave(*roster_.overlay);
  }
}

void TeamState::set_up(const team::Allgather& with_acquaintances, const team::Auction& auction) {
  team::Agreement agreement{"making a team", roster_.rank};
  const std::size_t slots = roster_.spans_nodes() || roster_.size() > team::Board::most_ranks
                                ? 0
                                : team::Board::slots_for(roster_.size());
  const std::size_t bytes = sizeof(team::BarrierWords) + slots * sizeof(team::Board::Slot);
  static_assert(sizeof(team::BarrierWords) % alignof(team::Board::Slot) == 0);
  Descriptor file;
  FileHandle handle;
  ByteWriter id;
  agreement.attempt(Step::create_segment, [&] {
    if (roster_.leads()) {
      file = create_shared_file("farside-team", bytes);
      handle = handle_of(file);
    }
    if (roster_.rank == 0) {
      id.value(transport::random_id());
    }
  });
  agreement.attempt(Step::reserve_segment, [&] {
    if (file) {
      reserve(file, 0, bytes);
    }
  });
  const std::vector<Bytes> offers =
      agreement.exchange(with_acquaintances, ByteWriter{}.value(handle).bytes(contact_).take());
  agreement.attempt(Step::map_segment, [&] {
    if (!file) {
      const std::vector<int> ranks = roster_.acquaintances();
      const auto leader = std::ranges::find(ranks, roster_.node_ranks.front()) - ranks.begin();
      file = open_handle(ByteReader{offers[static_cast<std::size_t>(leader)]}.value<FileHandle>(),
                         O_RDWR);
    }
    words_ = Mapping{file, 0, bytes};
  });
  agreement.attempt(connecting, [&] {
    check_descriptors_for(roster_);
    meet_acquaintances(offers);
  });
  id_ = ByteReader{agreement.conclude(auction, id.take())}.value<std::uint64_t>();

  if (roster_.overlay) {
    roster_.overlay->id = id_;
    agreement.attempt(connecting, [&] {
      engine_.start_progress_thread();
      engine_.directory().join(roster_.overlay, contact_);
    });
    agreement.conclude(auction);
    roster_.overlay->is_open = true;
  }
  courier_.emplace(engine_, roster_, id_, subject_);
  barrier_.emplace(*courier_, *reinterpret_cast<team::BarrierWords*>(words_.data()), "barrier");
  const team::Board board{
      {reinterpret_cast<team::Board::Slot*>(words_.data() + sizeof(team::BarrierWords)), slots}};
  split_barrier_.emplace(
      relay_.emplace(*courier_, slots != 0 ? std::optional{board} : std::nullopt));
}

void TeamState::meet_acquaintances(const std::vector<Bytes>& offers) {
  std::vector<int> links;
  if (roster_.is_large()) {
    links = transport::links_of(roster_.rank, roster_.size());
    roster_.overlay = std::make_shared<transport::Overlay>();
    roster_.overlay->members = roster_.ids();
    roster_.overlay->rank = roster_.rank;
    roster_.overlay->links.reserve(links.size());
  }
  for (auto offer = offers.begin(); const int rank : roster_.acquaintances()) {
    ByteReader in{*offer++};
    in.value<FileHandle>();
    const ByteSpan contact = in.bytes();
    if (!contact.empty()) {
      engine_.peers().locate(roster_.id_of(rank), transport::Contact::unpack(contact));
    }
    if (std::ranges::binary_search(links, rank)) {
      roster_.overlay->links.push_back({rank, &roster_.peer(rank), copy_bytes(contact)});
    }
  }
}

void TeamState::set_up_part(const team::Subject& subject, const char* call) {
  const team::Courier courier{engine_, roster_, roster_.group, subject};
  const auto with_acquaintances = [&](ByteSpan mine) {
    return roster_.is_large()
               ? trade(courier, persist([&] { return roster_.acquaintances(); }), mine, call)
               : allgather(courier, team::Tag::gather, {}, mine, call);
  };
  const auto among_all = [&](std::int64_t bid, ByteSpan mine) {
    return auction(courier, bid, mine, call);
  };
  set_up(std::cref(with_acquaintances), std::cref(among_all));
}

void TeamState::give_up() const {
  team::Courier{engine_, roster_, roster_.group, subject_}.report_loss(roster_.rank);
}

void TeamState::connect() {
  if (!roster_.spans_nodes()) {
    return;
  }
  team::Agreement agreement{"making a team", roster_.rank};
  conclude(agreement, "making a team");
  barrier("making a team");
}

void TeamState::check_running() const {
  if (engine_.is_stopped()) {
    fail(ErrorCode::invalid_argument, "the team's runtime has shut down");
  }
}

team::Allgather TeamState::among_all(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return allgather(*courier_, team::Tag::gather, {}, mine, call);
  };
}

team::Allgather TeamState::within_node(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine) {
    return allgather(*courier_, team::Tag::node_gather, roster_.node_ranks, mine, call);
  };
}

team::Allreduce TeamState::allreduce(const char* call) const {
  check_running();
  return [this, call](ByteSpan mine, const team::Merge& merge) {
    return team::allreduce(*courier_, mine, merge, call);
  };
}

Bytes TeamState::gather(ByteSpan mine, const char* call) const {
  check_running();
  return allgather_alike(*courier_, mine, call);
}

void TeamState::conclude(team::Agreement& agreement, const char* call) const {
  if (roster_.is_large()) {
    agreement.conclude(allreduce(call), {}, [](ByteSpan, ByteSpan) { return Bytes{}; });
  } else {
    agreement.conclude(among_all(call));
  }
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

std::uint64_t TeamState::next_group(int color) noexcept {
  const std::array words{id_, ++parts_, static_cast<std::uint64_t>(color)};
  return digest_of(std::as_bytes(std::span{words}));
}

std::shared_ptr<TeamState> TeamState::part(std::span<const int> ranks, bool as_one_node,
                                           std::uint64_t group) const {
  team::Roster::Members members{
      .rank = static_cast<int>(std::ranges::find(ranks, roster_.rank) - ranks.begin()),
      .most_for_small = roster_.is_large() ? engine_.settings().small_team : SIZE_MAX,
      .group = group};
  members.ids.reserve(ranks.size());
  members.nodes.reserve(ranks.size());
  for (const int rank : ranks) {
    members.ids.push_back(roster_.id_of(rank));
    members.nodes.push_back(as_one_node ? 0 : static_cast<std::uint64_t>(roster_.node_of(rank)));
  }
  return std::make_shared<TeamState>(keep_alive_, engine_, std::move(members),
                                     roster_.is_large() ? contact_ : Bytes{});
}

std::shared_ptr<TeamState> TeamState::as_one_node() {
  constexpr const char* call = "creating a window";
  check_running();
  for (int rank = 0; rank < roster_.size(); ++rank) {
    if (one_node_ || !roster_.spans_nodes() || !roster_.peer(rank).same_host) {
      return one_node_;
    }
  }
  const std::shared_ptr<TeamState> made = persist([this, group = next_group(0)] {
    std::vector<int> ranks(roster_.count());
    std::iota(ranks.begin(), ranks.end(), 0);
    return part(ranks, true, group);
  });
  made->set_up_part(Offshoot{*courier_, call}, call);
  one_node_ = made;
  for (int rank = 0; rank < roster_.size(); ++rank) {
    engine_.watch_directly(roster_.peer(rank)); // the direct path never waits
  }
  return one_node_;
}

std::shared_ptr<TeamState> TeamState::split(int color, int key) {
  struct Choice {
    int color;
    int key;
  };
  team::Agreement agreement{"splitting a team", roster_.rank};
  agreement.attempt(connecting, [&] { check_descriptors_for(roster_); });
  if (roster_.spans_nodes()) { // before any connection is opened
    conclude(agreement, "split");
  }
  const Choice choice{color, key};
  const Bytes choices = gather(std::as_bytes(std::span{&choice, 1}), "split");
  const auto choice_of = [&](int rank) {
    return ByteReader{ByteSpan{choices}.subspan(static_cast<std::size_t>(rank) * sizeof choice)}
        .value<Choice>();
  };
  std::vector<int> ranks;
  persist([&] { ranks.reserve(roster_.count()); });
  for (int rank = 0; rank < roster_.size(); ++rank) {
    if (choice_of(rank).color == color) {
      ranks.push_back(rank);
    }
  }
  std::sort(ranks.begin(), ranks.end(), [&](int one, int other) {
    return std::pair{choice_of(one).key, one} < std::pair{choice_of(other).key, other};
  });

  // Each new team sets itself up alone, but all of them succeed or fail together.
  std::shared_ptr<TeamState> made =
      persist([&, group = next_group(color)] { return part(ranks, false, group); });
  const int own = made->roster().rank;
  std::optional<Error> failure;
  try {
    made->set_up_part(Offshoot{*courier_, "split"}, "split");
  } catch (const Error& error) {
    failure = error;
  }
  agreement.attempt("setting up its new team", [&] {
    if (failure && (failure->rank() == own || failure->code() == ErrorCode::peer_failed)) {
      throw Error{*failure};
    }
  });
  try {
    conclude(agreement, "split");
  } catch (const Error& error) {
    if (error.code() == ErrorCode::peer_failed) {
      made->give_up();
    }
    throw;
  }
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
  std::shared_ptr<TeamState> made = persist([&] { return part(ranks, false, digest_of(name)); });
  made->set_up_part(subject_, "subset");
  made->connect();
  return made;
}

} // namespace farside::detail
