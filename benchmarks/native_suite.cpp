#include "catalog.hpp"
#include "native_api.hpp"
#include "suite.hpp"

// `scripts/compare --against` also builds this against release 1.0.
#if __has_include(<farside/list.hpp>)
#include "patterns/native_collectives.hpp"
#define FARSIDE_BENCH_IRREGULAR
#endif

namespace bench {

Suite native_suite() {
  std::vector<Pattern> patterns = catalog<NativeWindow>();
#ifdef FARSIDE_BENCH_IRREGULAR
  constexpr Axis words{"Size", 8, mebibyte, 2, 8};
  using enum Collective;
  // clang-format off
  patterns.insert(patterns.end(), {
    {"histogram_list", element_count, by_list<Job::histogram>, "native: histogram by one list"},
    {"gather_list", element_count, by_list<Job::gather>, "native: gather by one list"},
    {"tickets_list", element_count, by_list<Job::tickets>, "native: tickets by one list"},
    {"histogram_call", element_count, by_function<Job::histogram>, "native: by remote functions"},
    {"gather_call", element_count, by_function<Job::gather>, "native: by one there and one back"},
    {"tickets_call", element_count, by_function<Job::tickets>, "native: by one there and one back"},
    {"breadth_first", {"Vertices", 1 << 18, 1 << 18}, breadth_first_search,
     "native: an edge of the example's search, against packed MPI"},
    {"kmers", {"Reads", 8000, 8000}, count_kmers, "native: likewise a k-mer"},
    {"conjugate_gradient", {"Rows", 100'000, 100'000}, solve_by_gradients,
     "native: likewise a row in one step"},
    {"allreduce", words, collective<allreduce>, "native: a team's collective, against the MPI's"},
    {"reduce", words, collective<reduce>, "native: likewise"},
    {"broadcast", words, collective<broadcast>, "native: likewise"},
    {"scan", words, collective<scan>, "native: likewise"},
    {"alltoall", words, collective<alltoall>, "native: likewise, by the size of a block"},
    {"alltoallv", words, collective<alltoallv>, "native: likewise, by the size of a block"},
    {"start_barrier", {"Size", 8, 8, 2, 0}, collective<barrier>, "native: against MPI_Ibarrier"},
  });
  // clang-format on
#endif
  return {std::move(patterns), []() -> std::unique_ptr<World> {
            return std::make_unique<NativeWorld>(farside::Runtime{MPI_COMM_WORLD});
          }};
}

} // namespace bench
