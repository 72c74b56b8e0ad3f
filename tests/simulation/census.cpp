#include "census.hpp"

#include "core/text.hpp"

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

constexpr Time step = 2us;

class Counter {
public:
  explicit Counter(Setup setup) : cluster_{std::move(setup)} {}

  Census run() {
    cluster_.run([this] { count_one_rank(); }, 60s);
    return census_;
  }

private:
  struct Reading {
    Time time;
    std::int64_t messages;
    std::int64_t bytes;
    std::int64_t heap;
    std::int64_t buffers;
    std::int64_t counted;
  };

  Reading read(const Cluster::Member* member) const {
    const int rank = cluster_.scheduler.rank();
    const Stats stats = member != nullptr ? member->stats() : Stats{};
    const Fabric::Traffic& traffic = cluster_.fabric.traffic(rank);
    return {cluster_.scheduler.now(),
            traffic.messages,
            traffic.bytes,
            heap_of(rank).live - traffic.buffer_bytes,
            traffic.buffer_bytes,
            static_cast<std::int64_t>(stats.shm_messages + stats.network_messages)};
  }

  /// A rank that has finished goes on polling, as one that had come to its next wait would.
  void settle(Cluster::Member& member) {
    member.meet(true);
    cluster_.scheduler.sleep(5ms);
    member.meet();
  }

  void conclude(Call call, const Reading& before, Cluster::Member& member) {
    const Time end = cluster_.scheduler.now();
    settle(member);
    const int rank = cluster_.scheduler.rank();
    const Reading after = read(&member);
    const auto connections = std::ssize(cluster_.fabric.traffic(rank).connected);
    Cost& cost = census_.calls.at(static_cast<std::size_t>(call));
    const auto raise = [](std::int64_t& most, std::int64_t own) { most = std::max(most, own); };
    raise(cost.messages, after.messages - before.messages);
    raise(cost.bytes, after.bytes - before.bytes);
    raise(cost.steps, (end - before.time + step / 2) / step);
    raise(cost.connections, connections);
    raise(cost.heap, after.heap);
    raise(cost.buffers, after.buffers);
    raise(cost.kept, after.heap - before.heap);
    raise(cost.peak, heap_of(rank).peak - before.heap - before.buffers);
    cost.all_messages += after.counted - before.counted;
    cost.all_connections += connections;
    member.meet();
  }

  void count_one_rank() {
    const int rank = cluster_.scheduler.rank();
    const Reading at_first = read(nullptr);
    Cluster::Member member{cluster_};
    conclude(Call::start, at_first, member);
    const Launcher::Use& use = cluster_.launcher.use(rank);
    census_.bootstrap = {use.collectives,
                         std::max(census_.bootstrap.bytes_received, use.bytes_received)};

    // Any wait that is slow starts the vigil, and in a real job that could be any.
    (void)member.world().find_lost();
    cluster_.scheduler.sleep(200ms);
    settle(member);
    make_calls(member.world(), [&](Call call, const std::function<void()>& work) {
      heap_of(rank).peak = heap_of(rank).live;
      const Reading before = read(&member);
      work();
      conclude(call, before, member);
    });
    wait_for_anybody(member.world());
    census_.watches =
        std::max(census_.watches, static_cast<std::int64_t>(cluster_.lookout.connections(rank)));
    member.meet();
    member.shutdown();
  }

  void wait_for_anybody(const Team& world) {
    const auto window = Window<char>::allocate(world, 0);
    if (world.rank() == 0) {
      cluster_.scheduler.sleep(300ms);
    } else {
      window.wait_signal({});
    }
    for (const int child : {2 * world.rank() + 1, 2 * world.rank() + 2}) {
      if (child < world.size()) {
        window.signal(child, {});
      }
    }
  }

  Cluster cluster_;
  Census census_{};
};

} // namespace

Census take_census(std::vector<int> nodes, Offload offload, const Settings& settings) {
  const Setup setup{
      .nodes = std::move(nodes),
      .settings = settings,
      .temper = {.shortest_yield = step / 32},
      .fabric = {
          .offload = offload, .latency = step, .latency_in_node = step, .rouses_nodes = true}};
  return result_of<Census>([&] { return Counter{setup}.run(); });
}

} // namespace farside::simulation
