#include "catalog.hpp"
#include "mpi_api.hpp"
#include "suite.hpp"

namespace bench {
namespace {

int ask(int (*query)(MPI_Comm, int*)) {
  int answer = 0;
  query(MPI_COMM_WORLD, &answer);
  return answer;
}

class MpiWorld final : public World {
public:
  MpiWorld() : World{ask(MPI_Comm_rank), ask(MPI_Comm_size)} {}

  void barrier() override { MPI_Barrier(MPI_COMM_WORLD); }
  std::vector<Word> gather(Word value) override {
    std::vector<Word> all(static_cast<std::size_t>(size()));
    MPI_Allgather(&value, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, MPI_COMM_WORLD);
    return all;
  }
};

} // namespace

Suite mpi_suite() {
  return {catalog<MpiWindow>(),
          []() -> std::unique_ptr<World> { return std::make_unique<MpiWorld>(); }};
}

} // namespace bench
