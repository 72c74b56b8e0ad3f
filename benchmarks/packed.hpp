#pragma once

// What an expert writes in place of one-sided calls: sort by owner, MPI_Alltoallv, apply, and send
// any results back the same way.

#include "harness.hpp"

#include <mpi.h>

#include <numeric>
#include <vector>

namespace bench {

/// Keeps its buffers between uses.
class Packer {
public:
  explicit Packer(const World& world)
      : sent_(static_cast<std::size_t>(world.size())), sent_at_{sent_}, got_{sent_}, got_at_{
                                                                                         sent_} {}

  /// Collective. `for_each` calls its argument with each owner and word, alike both times. Returns
  /// the words that this rank has got.
  template <class ForEach> std::span<Word> deliver(ForEach for_each) {
    std::fill(sent_.begin(), sent_.end(), 0);
    for_each([&](int owner, Word /*word*/) { ++sent_[static_cast<std::size_t>(owner)]; });
    MPI_Alltoall(sent_.data(), 1, MPI_INT, got_.data(), 1, MPI_INT, MPI_COMM_WORLD);
    lay_out(sent_, sent_at_, out_);
    const std::size_t count = lay_out(got_, got_at_, in_);
    next_ = sent_at_;
    for_each([&](int owner, Word word) { next_of(owner) = word; });
    MPI_Alltoallv(out_.data(), sent_.data(), sent_at_.data(), MPI_INT64_T, in_.data(), got_.data(),
                  got_at_.data(), MPI_INT64_T, MPI_COMM_WORLD);
    return {in_.data(), count};
  }

  /// Collective. Sends those words back, as they are now. `next_of` then gives each owner's in
  /// turn.
  void answer() {
    MPI_Alltoallv(in_.data(), got_.data(), got_at_.data(), MPI_INT64_T, out_.data(), sent_.data(),
                  sent_at_.data(), MPI_INT64_T, MPI_COMM_WORLD);
    next_ = sent_at_;
  }
  Word& next_of(int owner) {
    return out_[static_cast<std::size_t>(next_[static_cast<std::size_t>(owner)]++)];
  }

private:
  static std::size_t lay_out(const std::vector<int>& counts, std::vector<int>& starts,
                             std::vector<Word>& buffer) {
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    const auto total =
        static_cast<std::size_t>(starts.back()) + static_cast<std::size_t>(counts.back());
    buffer.resize(std::max(buffer.size(), total));
    return total;
  }

  std::vector<int> sent_, sent_at_, got_, got_at_, next_;
  std::vector<Word> out_, in_;
};

/// The figures of a pattern that times farside, and then the host MPI at the same job.
inline Reading versus(const Timing& ours, const Timing& theirs, std::size_t operations,
                      bool valid) {
  return {{latency(ours, operations),
           {"MPI", "us", latency(theirs, operations).value},
           {"Ratio", "x", ours.seconds / theirs.seconds}},
          valid};
}

/// Collective. Times whole runs of `work`.
template <class Work> Timing measure_runs(const Step& step, Work work) {
  return measure(step, [&](Word first, Word end) {
    for (; first != end; ++first) {
      work();
    }
  });
}

} // namespace bench
