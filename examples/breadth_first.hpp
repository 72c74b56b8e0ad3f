#pragma once

// Breadth-first search, with one list of locations for each level.

#include <farside/farside.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <span>
#include <vector>

namespace breadth_first {

using Level = std::int32_t;
inline constexpr Level unreached = std::numeric_limits<Level>::max();

/// One rank's vertices, each with edges to random ones of any rank.
struct Graph {
  static constexpr std::size_t degree = 8;

  Graph(int rank, int ranks, std::size_t vertices) : edges(vertices * degree) {
    std::mt19937_64 random{static_cast<std::uint64_t>(rank)};
    for (farside::Location& to : edges) {
      to = {static_cast<int>(random() % static_cast<unsigned>(ranks)), random() % vertices};
    }
  }
  [[nodiscard]] std::span<const farside::Location> neighbours(std::size_t vertex) const {
    return std::span{edges}.subspan(vertex * degree, degree);
  }

  std::vector<farside::Location> edges;
};

/// Collective. Leaves in `levels` each vertex's distance from rank 0's first.
inline void search(const Graph& graph, const farside::Window<Level>& levels) {
  const farside::Team team = levels.team();
  const std::span<Level> mine = levels.local();
  std::ranges::fill(mine, unreached);
  mine[0] = team.rank() == 0 ? 0 : unreached;

  std::vector<std::size_t> frontier;
  std::vector<farside::Location> reached;
  for (Level level = 0;; ++level) {
    frontier.clear();
    for (std::size_t vertex = 0; vertex < mine.size(); ++vertex) {
      if (mine[vertex] == level) {
        frontier.push_back(vertex);
      }
    }
    // This also keeps the others from writing to our levels while we still read them.
    if (team.allreduce(farside::sum, frontier.size()) == 0) {
      return;
    }
    for (const std::size_t vertex : frontier) {
      const auto neighbours = graph.neighbours(vertex);
      reached.insert(reached.end(), neighbours.begin(), neighbours.end());
      if (reached.size() >= 4096 || vertex == frontier.back()) { // while it is still in the cache
        levels.accumulate(farside::min, level + 1, reached);
        reached.clear();
      }
    }
    levels.fence();
  }
}

} // namespace breadth_first
