// Runs the search of breadth_first.hpp, and checks it against one by a single rank.

#include "breadth_first.hpp"

#include <cstdio>
#include <queue>
#include <stdexcept>

using breadth_first::Graph;
using breadth_first::Level;
using breadth_first::unreached;

int main(int argc, char** argv) {
  constexpr std::size_t vertices = 5000;
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const auto levels = farside::Window<Level>::allocate(world, vertices);
  search(Graph{world.rank(), world.size(), vertices}, levels);

  world.agree("checking the levels", [&] {
    std::vector<Graph> graphs;
    graphs.reserve(static_cast<std::size_t>(world.size()));
    for (int rank = 0; rank < world.size(); ++rank) {
      graphs.emplace_back(rank, world.size(), vertices);
    }
    std::vector expected(graphs.size(), std::vector(vertices, unreached));
    const auto level_of = [&](farside::Location at) -> Level& {
      return expected[static_cast<std::size_t>(at.rank)][at.index];
    };
    level_of({0, 0}) = 0;
    for (std::queue<farside::Location> queue{{farside::Location{0, 0}}}; !queue.empty();
         queue.pop()) {
      const farside::Location from = queue.front();
      for (const auto to : graphs[static_cast<std::size_t>(from.rank)].neighbours(from.index)) {
        if (level_of(to) == unreached) {
          level_of(to) = level_of(from) + 1;
          queue.push(to);
        }
      }
    }
    if (!std::ranges::equal(levels.local(), expected[static_cast<std::size_t>(world.rank())])) {
      throw std::runtime_error{"a vertex has the wrong level"};
    }
  });
  if (world.rank() == 0) {
    std::printf("breadth_first: ok vertices=%zu\n", vertices * static_cast<unsigned>(world.size()));
  }
}
