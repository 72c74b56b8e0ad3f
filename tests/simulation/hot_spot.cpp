#include "hot_spot.hpp"

#include "core/text.hpp"

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

constexpr int hub = 1; // rank 0 has the arbiter too
/// The words that a round of a flood moves: eight full messages, or as many short ones.
constexpr std::size_t flood = 16000;

class Crowd {
public:
  Crowd(Setup setup, Rush rush, int rounds)
      : cluster_{std::move(setup)}, rush_{rush}, rounds_{rounds} {}

  Strain run() {
    cluster_.run([this] { join_in(); }, 600s);
    return strain_;
  }

private:
  void join_in() {
    Cluster::Member member{cluster_};
    const int rank = member.world().rank();
    auto window =
        Window<Word>::allocate(member.world(), flood, {.functions = rush_ == Rush::functions});
    member.meet();
    heap_of(rank).peak = heap_of(rank).live;
    const std::int64_t heap = heap_of(rank).live;
    const std::int64_t buffers = cluster_.fabric.traffic(rank).buffer_bytes;
    for (int round = 0; round < rounds_ && rank != hub; ++round) {
      const std::int64_t before = finished_;
      do_round(window);
      strain_.overtaken = std::max(strain_.overtaken, finished_++ - before);
    }
    member.meet();
    if (rank == hub) {
      strain_.heap = heap_of(rank).peak - heap;
      strain_.buffers = cluster_.fabric.traffic(rank).buffer_bytes - buffers;
      strain_.watches = static_cast<std::int64_t>(cluster_.lookout.connections(rank));
      if (const Word wanted = wanted_count(); window.local()[0] != wanted) {
        condemn(text("the target counts ", window.local()[0], " and not ", wanted));
      }
    }
    member.meet();
    window.free();
    member.shutdown();
  }

  [[nodiscard]] Word wanted_count() const {
    const auto rounds = static_cast<Word>(finished_);
    return rush_ == Rush::gets ? 0 : rush_ == Rush::functions ? rounds * flood / 8 : rounds;
  }

  void do_round(const Window<Word>& window) {
    switch (rush_) {
    case Rush::lock: {
      const Lock lock = window.lock(hub);
      window.put(window.get({hub, 0}) + 1, {hub, 0});
      return;
    }
    case Rush::counter: window.fetch(sum, 1, {hub, 0}); return;
    case Rush::puts:
      window.put(std::span{words_}.subspan(1), {hub, 1});
      window.accumulate(sum, 1, {hub, 0});
      break;
    case Rush::gets: window.get(words_, {hub, 0}); break;
    case Rush::functions:
      for (std::size_t call = 0; call != flood / 8; ++call) {
        window.call({hub, 0}, [](Word& count) { ++count; });
      }
    }
    window.flush(hub);
  }

  Cluster cluster_;
  Rush rush_;
  int rounds_;
  std::vector<Word> words_ = std::vector<Word>(flood);
  std::int64_t finished_ = 0;
  Strain strain_;
};

} // namespace

Strain strain_of(Rush rush, int ranks, int rounds, Offload offload) {
  // Floods go by batches, which are what takes the hub's memory.
  const Setup setup{.nodes = place(ranks, 1, Placement::blocks),
                    .temper = {.shortest_yield = 500ns},
                    .fabric = {.offload = offload,
                               .native_threshold = SIZE_MAX,
                               .jitter = 1us,
                               .bytes_per_nanosecond = 2,
                               .to_receive = 1us}};
  return result_of<Strain>([&] { return Crowd{setup, rush, rounds}.run(); });
}

} // namespace farside::simulation
