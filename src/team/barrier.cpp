#include "team/barrier.hpp"

#include <algorithm>

namespace farside::sync {

void Barrier::pass(const char* call) {
  const Roster& roster = courier_.roster();
  ++passes_;
  courier_.engine().show_order_with_server();
  int lost = words_.broken_by.load(std::memory_order_relaxed) - 1;
  if (lost == no_rank) {
    words_.arrivals.fetch_add(1);
    lost = roster.leads() || !roster.spans_nodes()
               ? await(words_.arrivals, passes_ * roster.node_ranks.size(), call)
               : await(words_.released, passes_, call);
  }
  if (roster.leads() && roster.spans_nodes()) {
    lost = between_nodes(lost, call);
    if (lost == no_rank) {
      words_.released.store(passes_, std::memory_order_release);
    }
  }
  courier_.engine().show_order_with_server();
  if (lost != no_rank) {
    std::int32_t unbroken = 0;
    words_.broken_by.compare_exchange_strong(unbroken, lost + 1);
    throw roster.loss_of(lost, courier_.describe(call) + " failed");
  }
}

int Barrier::await(const std::atomic<std::uint64_t>& word, std::uint64_t value, const char* call) {
  const Roster& roster = courier_.roster();
  const auto reached = [&] { return word.load(std::memory_order_acquire) >= value; };
  for (transport::Wait wait = courier_.wait(); !reached();) {
    if (wait.is_slow()) {
      const auto gone = std::find_if(roster.node_ranks.begin(), roster.node_ranks.end(),
                                     [&](int rank) { return roster.peer(rank).is_lost(); });
      const int known = words_.broken_by.load() - 1;
      if (courier_.gives_up(wait, known != no_rank || gone != roster.node_ranks.end()) &&
          !reached()) {
        return known != no_rank ? known : *gone;
      }
    }
    wait.step([&] {
      const std::uint64_t all = passes_ * roster.node_ranks.size();
      const std::uint64_t missing = all - std::min(all, words_.arrivals.load());
      return missing == 0 ? text(courier_.describe(call), " waits for other nodes")
                          : text(courier_.describe(call), " waits for ", missing,
                                 " of its node's ranks ", list_ranks(roster.node_ranks));
    });
  }
  return no_rank;
}

int Barrier::between_nodes(int lost, const char* call) {
  const Roster& roster = courier_.roster();
  const std::size_t count = roster.leaders.size();
  const auto own = static_cast<std::size_t>(roster.nodes[static_cast<std::size_t>(roster.rank)]);
  // A leader that knows of a loss still plays every round, to pass the news on.
  for (std::size_t distance = 1; distance < count; distance *= 2) {
    courier_.send(roster.leaders[(own + distance) % count], Tag::barrier,
                  lost == no_rank ? ByteSpan{} : std::as_bytes(std::span{&lost, 1}));
    const int from = roster.leaders[(own + count - distance) % count];
    const std::optional<Bytes> letter = courier_.receive(from, Tag::barrier, call);
    if (lost == no_rank && (!letter || !letter->empty())) {
      lost = letter ? ByteReader{*letter}.value<int>() : from;
    }
  }
  return lost;
}

} // namespace farside::sync
