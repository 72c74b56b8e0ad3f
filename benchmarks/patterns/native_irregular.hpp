#pragma once

// Irregular work in the ways that only the native API has, each against its packed version.

#include "../../examples/breadth_first.hpp"
#include "../../examples/conjugate_gradient.hpp"
#include "../../examples/kmers.hpp"
#include "../native_api.hpp"
#include "irregular.hpp"

#include <cmath>

namespace bench {

inline const farside::Team& team_of(const Step& step) {
  return static_cast<NativeWorld&>(step.world).team();
}

template <Job job> Reading by_list(const Step& step) {
  Irregular<job, farside::Location> irregular{step};
  const auto table = farside::Window<Word>::allocate(team_of(step), usual_words);
  return irregular.against_packed(table.local(), [&] {
    if constexpr (job == Job::histogram) {
      table.accumulate(farside::sum, 1, irregular.elements());
    } else if constexpr (job == Job::gather) {
      table.get(irregular.results(), irregular.elements());
    } else {
      table.get_accumulate(farside::sum, 1, irregular.results(), irregular.elements());
    }
    table.flush();
  });
}

/// A result comes back by a second function, which is how many are best returned.
template <Job job> Reading by_function(const Step& step) {
  using Site = farside::Site<Word>;
  Irregular<job, farside::Location> irregular{step};
  const auto table = farside::Window<Word>::allocate(
      team_of(step), usual_words, {.functions = true, .state = irregular.results().data()});
  return irregular.against_packed(table.local(), [&] {
    for (std::size_t position = 0; const farside::Location at : irregular.elements()) {
      if constexpr (job == Job::histogram) {
        table.call(at, [](Word& element) { ++element; });
      } else {
        table.call(
            at,
            [](Site& site, Word& element, std::size_t asked) {
              site.call(
                  site.caller(),
                  [](Site& home, std::size_t i, Word value) { (&home.state<Word>())[i] = value; },
                  asked, job == Job::gather ? element : element++);
            },
            position++);
      }
    }
    table.fence();
  });
}

inline Reading breadth_first_search(const Step& step) {
  using breadth_first::Level;
  const breadth_first::Graph graph{step.world.rank(), step.world.size(), step.size};
  const auto levels = farside::Window<Level>::allocate(team_of(step), step.size);
  const Timing ours = measure_runs(step, [&] { search(graph, levels); });

  Packer packer{step.world};
  std::vector<Level> theirs(step.size);
  std::vector<std::size_t> frontier;
  const Timing packed = measure_runs(step, [&] {
    std::ranges::fill(theirs, breadth_first::unreached);
    frontier.assign(step.world.rank() == 0 ? 1 : 0, 0);
    theirs[0] = frontier.empty() ? theirs[0] : 0;
    for (Level level = 1, any = 1; any != 0; ++level) {
      const std::span<Word> reached = packer.deliver([&](auto send) {
        for (const std::size_t vertex : frontier) {
          for (const farside::Location to : graph.neighbours(vertex)) {
            send(to.rank, static_cast<Word>(to.index));
          }
        }
      });
      frontier.clear();
      for (const Word word : reached) {
        if (const auto vertex = static_cast<std::size_t>(word); theirs[vertex] > level) {
          theirs[vertex] = level;
          frontier.push_back(vertex);
        }
      }
      any = frontier.empty() ? 0 : 1;
      MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT32_T, MPI_MAX, MPI_COMM_WORLD);
    }
  });
  return versus(ours, packed, graph.edges.size(), std::ranges::equal(levels.local(), theirs));
}

inline Reading count_kmers(const Step& step) {
  using kmers::Slot;
  constexpr std::size_t slots = std::size_t{1} << 18;
  const int ranks = step.world.size();
  const kmers::Bases reads =
      kmers::make_reads(step.world.rank(), step.size, slots / 4 * static_cast<std::size_t>(ranks));
  const auto table = farside::Window<Slot>::allocate(team_of(step), slots, {.functions = true});
  const Timing ours = measure_runs(step, [&] {
    std::ranges::fill(table.local(), Slot{});
    step.world.barrier();
    kmers::count(reads, table);
  });

  Packer packer{step.world};
  std::vector<Slot> theirs(slots);
  const Timing packed = measure_runs(step, [&] {
    std::ranges::fill(theirs, Slot{});
    for (const Word word : packer.deliver([&](auto send) {
           kmers::for_each_kmer(reads, [&](kmers::Kmer kmer) {
             send(kmers::owner(kmer, ranks), static_cast<Word>(kmer));
           });
         })) {
      kmers::add(static_cast<kmers::Kmer>(word), theirs);
    }
  });
  const auto is_in = [](std::span<Slot> other) {
    return [other](const Slot& slot) {
      return slot.count == 0 || kmers::slot_of(slot.kmer, other).count == slot.count;
    };
  };
  return versus(ours, packed, step.size * (kmers::read_length - kmers::k + 1),
                std::ranges::all_of(theirs, is_in(table.local())) &&
                    std::ranges::all_of(table.local(), is_in(theirs)));
}

inline Reading solve_by_gradients(const Step& step) {
  using conjugate_gradient::Vector;
  constexpr int steps = 20;
  const conjugate_gradient::Matrix matrix{step.world.rank(), step.world.size(), step.size};
  Vector right_side(step.size);
  std::iota(right_side.begin(), right_side.end(), step.world.rank());
  const conjugate_gradient::Solver solver{team_of(step), matrix};
  Vector found;
  const Timing ours = measure_runs(step, [&] { found = solver.solve(right_side, steps); });

  // Each owner learns once what the others need, and then only sends.
  Packer packer{step.world};
  const std::span<Word> values = packer.deliver([&](auto send) {
    for (const farside::Location ghost : matrix.ghosts) {
      send(ghost.rank, static_cast<Word>(ghost.index));
    }
  });
  const std::vector<std::size_t> wanted{values.begin(), values.end()};
  Vector direction(matrix.rows + matrix.ghosts.size());
  const auto fetch_ghosts = [&] {
    std::ranges::transform(wanted, values.begin(),
                           [&](std::size_t row) { return std::bit_cast<Word>(direction[row]); });
    packer.answer();
    for (std::size_t i = matrix.rows; const farside::Location ghost : matrix.ghosts) {
      direction[i++] = std::bit_cast<double>(packer.next_of(ghost.rank));
    }
  };
  const auto sum = [](double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
  };
  Vector theirs;
  const Timing packed = measure_runs(
      step, [&] { theirs = iterate(matrix, right_side, direction, steps, fetch_ghosts, sum); });
  return versus(ours, packed, steps * matrix.rows,
                std::ranges::equal(found, theirs, [](double one, double other) {
                  return std::abs(one - other) <= 1e-6 * (1 + std::abs(other));
                }));
}

} // namespace bench
