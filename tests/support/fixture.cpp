#include "support/fixture.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

namespace farside::test {
namespace {

std::unique_ptr<Runtime> shared_runtime;

class SharedRuntime : public testing::Environment {
  void SetUp() override {
    shared_runtime = std::make_unique<Runtime>(MPI_COMM_WORLD);
    if (!runtime().settings().progress_thread) {
      while_waiting([] { runtime().progress(); });
    }
    EXPECT_EQ(runtime().network().substr(0, expected_network().size()), expected_network());
    EXPECT_EQ(world().node_count(), expected_nodes());
  }

  void TearDown() override {
    while_waiting({});
    if (shared_runtime) {
      EXPECT_EQ(runtime().stats().dropped_messages, 0U);
      shared_runtime->shutdown();
      shared_runtime.reset();
    }
  }
};

[[maybe_unused]] const auto* const registered = AddGlobalTestEnvironment(new SharedRuntime);

} // namespace

const Runtime& runtime() { return *shared_runtime; }
Team world() { return runtime().world(); }

std::ostream& operator<<(std::ostream& stream, Memory memory) {
  constexpr std::array names{"allocated", "user", "library", "dynamic"};
  return stream << names.at(static_cast<std::size_t>(memory));
}

Path expected_path(Memory memory, int rank) {
  if (world().node_of(rank) != world().node_of(my_rank())) {
    return Path::network;
  }
  const bool mapped = memory == Memory::allocated || memory == Memory::library;
  return mapped || rank == my_rank() ? Path::direct : Path::shm;
}

bool nic_applies_undeclared(Memory memory) {
  const Offload offload = runtime().offload();
  return runtime().settings().progress_thread
             ? offload == Offload::coherent_atomics && memory != Memory::dynamic
             : offload >= Offload::atomics;
}

RawWindow Backing::expose(Memory memory, std::size_t count, std::size_t unit,
                          const WindowOptions& options, const Team& team) {
  const std::size_t size = count * unit;
  first_.resize(as_size(team.size()));
  if (memory == Memory::allocated) {
    RawWindow window = RawWindow::allocate(team, size, options);
    bytes_ = window.local();
    return window;
  }
  owner_ = memory == Memory::library ? std::shared_ptr<void>{allocate_memory(size), free_memory}
                                     : std::shared_ptr<void>{std::malloc(size), std::free};
  bytes_ = {static_cast<std::byte*>(std::memset(owner_.get(), 0, size)), size};
  if (memory != Memory::dynamic) {
    return RawWindow::create(team, bytes_.data(), size, options);
  }
  RawWindow window = RawWindow::create_dynamic(team, options);
  first_ = team.allgather(std::size_t{window.attach(bytes_.data(), size, unit) / unit});
  return window;
}

void alone(const Work& work) {
  mpi_barrier();
  if (my_rank() == 0) {
    if (const auto error = error_of(work)) {
      ADD_FAILURE() << error->what();
    }
  }
  mpi_barrier();
}

} // namespace farside::test
