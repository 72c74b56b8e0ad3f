#pragma once

// A team's collectives on 64-bit integers, each against the host MPI's.

#include "native_irregular.hpp"

namespace bench {

enum class Collective { allreduce, reduce, broadcast, scan, alltoall, alltoallv, barrier };

/// `size` is that of a buffer, or of one rank's block of it. The root changes with each call, so
/// that a figure is the time until the data is there, and not the rate at which one rank can send.
template <Collective kind> Reading collective(const Step& step) {
  using enum Collective;
  const farside::Team& team = team_of(step);
  const auto ranks = static_cast<std::size_t>(team.size());
  const std::size_t words = words_in(step.size);
  const std::size_t all_words = kind == alltoall || kind == alltoallv ? ranks * words : words;
  const Buffer source = samples(all_words);
  source.words()[0] += team.rank();
  const Buffer ours{all_words};
  const Buffer theirs{all_words};

  const std::vector<std::size_t> counts(ranks, words);
  const auto by_farside = [&](int root) {
    const std::span<Word> result = ours.words();
    switch (kind) {
    case allreduce: return team.allreduce(farside::sum, source.words(), result);
    case reduce: return team.reduce(farside::sum, source.words(), result, root);
    case broadcast: return team.broadcast(root == team.rank() ? source.words() : result, root);
    case scan: return team.scan(farside::sum, source.words(), result);
    case alltoall: return team.alltoall(source.words(), result);
    case alltoallv: return team.alltoallv(source.words(), counts, result, counts);
    case barrier: return team.start_barrier().wait();
    }
  };

  const auto count = static_cast<int>(words);
  const std::vector<int> mpi_counts(ranks, count);
  std::vector<int> starts(ranks);
  std::exclusive_scan(mpi_counts.begin(), mpi_counts.end(), starts.begin(), 0);
  const auto by_mpi = [&, in = source.words().data(), out = theirs.words().data()](int root) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_INT64_T;
    MPI_Request request = MPI_REQUEST_NULL;
    switch (kind) {
    case allreduce: return MPI_Allreduce(in, out, count, type, MPI_SUM, world);
    case reduce: return MPI_Reduce(in, out, count, type, MPI_SUM, root, world);
    case broadcast: return MPI_Bcast(root == team.rank() ? in : out, count, type, root, world);
    case scan: return MPI_Scan(in, out, count, type, MPI_SUM, world);
    case alltoall: return MPI_Alltoall(in, count, type, out, count, type, world);
    case alltoallv:
      return MPI_Alltoallv(in, mpi_counts.data(), starts.data(), type, out, mpi_counts.data(),
                           starts.data(), type, world);
    default:
      MPI_Ibarrier(world, &request);
      return MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(*-mpi.MPI-Checker): it lacks Ibarrier
    }
  };

  const auto time = [&](const auto& call) {
    const Timing timing = measure(step, [&](Word first, Word end) {
      for (; first != end; ++first) {
        call(static_cast<int>(first % team.size()));
      }
    });
    for (int root = 0; root < team.size(); ++root) { // so that both end alike
      call(root);
    }
    return timing;
  };
  const Timing farside_timing = time(by_farside);
  const Timing mpi_timing = time(by_mpi);
  return versus(farside_timing, mpi_timing, 1, std::ranges::equal(ours.words(), theirs.words()));
}

} // namespace bench
