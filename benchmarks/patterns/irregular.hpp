#pragma once

// Every rank handles random elements of a table that has 1 MiB on each rank. None takes -s.

#include "../packed.hpp"
#include "epochs.hpp"

#include <random>

namespace bench {

enum class Job { histogram, gather, tickets };

/// One rank's elements, and the packed version of a job on them, which also gives the right data.
template <Job job, class Element = Place> class Irregular {
public:
  explicit Irregular(const Step& step) : step_{step}, elements_(step.size), results_(step.size) {
    std::mt19937_64 random{static_cast<std::uint64_t>(step.world.rank())};
    for (Element& each : elements_) {
      each = {static_cast<int>(random() % static_cast<unsigned>(step.world.size())),
              random() % usual_words};
    }
  }

  [[nodiscard]] const std::vector<Element>& elements() const { return elements_; }
  [[nodiscard]] std::span<Word> results() { return results_; }

  /// Collective. Times `work`, which does the job on `table` and completes it.
  template <class Work> Reading against_packed(std::span<Word> table, Work work) {
    fill_samples(table);
    settle(step_.world);
    const Timing ours = measure_runs(step_, [&] {
      work();
      step_.world.barrier();
    });
    settle(step_.world);
    const std::vector<Word> results = results_;
    const Buffer their_table = samples(usual_words);
    const Timing theirs = measure_runs(step_, [&] {
      pack(their_table.words());
      MPI_Barrier(MPI_COMM_WORLD);
    });
    return versus(ours, theirs, elements_.size(), is_right(table, results, ours.iterations));
  }

private:
  void pack(std::span<Word> table) {
    for (Word& word : packer_.deliver([&](auto send) {
           for (const Element& each : elements_) {
             send(each.rank, static_cast<Word>(each.index));
           }
         })) {
      Word& element = table[static_cast<std::size_t>(word)];
      if constexpr (job == Job::histogram) {
        ++element;
      } else {
        word = job == Job::gather ? element : element++;
      }
    }
    if constexpr (job != Job::histogram) {
      packer_.answer();
      for (std::size_t i = 0; i != elements_.size(); ++i) {
        results_[i] = packer_.next_of(elements_[i].rank);
      }
    }
  }

  /// Collective. Tickets may go to the ranks in any order, but their sum is fixed.
  bool is_right(std::span<const Word> table, const std::vector<Word>& results, Word runs) {
    const Buffer once{usual_words};
    pack(once.words());
    const Buffer expected = samples(usual_words);
    for (std::size_t i = 0; i != usual_words; ++i) {
      expected.words()[i] += (runs - 1) * once.words()[i];
    }
    pack(expected.words());
    const auto total = [&](const std::vector<Word>& words) {
      const std::vector<Word> sums = step_.world.gather(std::reduce(words.begin(), words.end()));
      return std::reduce(sums.begin(), sums.end());
    };
    return total(results) == total(results_) && (job != Job::gather || results == results_) &&
           std::equal(table.begin(), table.end(), expected.words().begin());
  }

  const Step& step_;
  std::vector<Element> elements_;
  std::vector<Word> results_;
  Packer packer_{step_.world};
};

/// With one call for each element, and one flush.
template <class Window, Job job> Reading each_element(const Step& step) {
  if (step.options.memory == Memory::dynamic) {
    throw UsageError{"histogram, gather and tickets take no dynamic window"};
  }
  Irregular<job> irregular{step};
  Window window{step.world, usual_words, step.options.memory};
  const Word one = 1;
  window.open();
  Reading reading = irregular.against_packed(window.local(), [&] {
    Word* result = irregular.results().data();
    for (const Place& each : irregular.elements()) {
      if constexpr (job == Job::histogram) {
        window.add(one, each.rank, each.index);
      } else if constexpr (job == Job::gather) {
        window.start_get(*result++, each.rank, each.index);
      } else {
        window.start_fetch_add(one, *result++, each.rank, each.index);
      }
    }
    window.flush_all();
  });
  window.close();
  return reading;
}

inline constexpr Axis element_count{"Elements", 1'000'000, 1'000'000};

} // namespace bench
