#pragma once

// A random program, as every rank draws it from the seed, and what the ranks have seen of it.

#include "cluster.hpp"
#include "trial.hpp"

#include <map>
#include <set>

namespace farside::simulation {

enum class Scene : std::uint8_t { locks, counter, signals, epochs, fences, functions };
enum class Flaw : std::uint8_t { none, precondition, demands };
/// It returns from `main`, or leaves one window: by an exception, or by `revoke`.
enum class Exit : std::uint8_t { returns, throws, revokes };

/// Some collectives on a team, and the life of one window of it.
struct Act {
  std::uint64_t dice;
  int colors; ///< 0 for the world
  int collectives;
  Flaw flaw; ///< of one rank, in a first attempt at the window
  bool is_users_memory;
  bool is_uneven;
  bool has_context;
  WindowOptions options;
  std::vector<Scene> scenes;
};

struct Story {
  std::vector<Act> acts;
  /// After an error a rank goes on with the next act, and at the end waits for the others outside
  /// farside. So no wait is ended merely because the other ranks have left.
  bool ranks_carry_on = false;
  /// This rank, if any, gives up before that scene of its program.
  int quitter = no_rank;
  int quits_after = 0;
  Exit exit = Exit::returns;

  /// Each rank calls it before each of its scenes.
  std::function<void()> before_scene;

  // What has happened.
  Record record;
  bool has_failed = false; ///< something, so that errors are in order
  /// By the dice of an act and a colour.
  using Place = std::pair<std::uint64_t, int>;
  /// The window that the quitter has left, and its rank there.
  std::optional<std::pair<Place, int>> revocation;
  std::map<Place, std::string> agreed_errors;
  std::map<Place, std::string> errors;
  std::map<std::uint64_t, int> splits; ///< the ranks that have come through each act's
  std::set<std::pair<Place, std::uint64_t>> tickets;
};

/// The colour of a rank of the world.
inline int color_in(const Act& act, int rank) {
  return act.colors == 0 ? 0
                         : static_cast<int>(mix({act.dice, static_cast<std::uint64_t>(rank)}) %
                                            static_cast<std::uint64_t>(act.colors));
}

/// One rank's part, from its start to its shutdown. It calls `started` once it has its world.
void perform(Cluster& cluster, Story& story, const std::function<void()>& started);

} // namespace farside::simulation
