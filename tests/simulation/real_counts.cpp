// Prints what the calls of workload.hpp cost a real job on one host: the messages of all ranks, and
// their connections afterwards.

#include "workload.hpp"

#include <mpi.h>
#include <netinet/in.h>

#include <filesystem>
#include <iostream>
#include <thread>

namespace {

using namespace farside;
using namespace std::chrono_literals;
using simulation::Call;

std::int64_t tcp_connections() {
  std::int64_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    const int descriptor = std::stoi(entry.path().filename());
    if (::getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
        peer.ss_family != AF_UNIX) {
      ++count;
    }
  }
  return count;
}

/// Until what is on its way has arrived.
void settle() {
  MPI_Barrier(MPI_COMM_WORLD);
  std::this_thread::sleep_for(100ms);
  MPI_Barrier(MPI_COMM_WORLD);
}

void count_calls() {
  const std::int64_t of_mpi = tcp_connections();
  const Runtime runtime{MPI_COMM_WORLD};
  const Team world = runtime.world();
  const auto messages = [&] {
    const Stats stats = runtime.stats();
    return static_cast<std::int64_t>(stats.shm_messages + stats.network_messages);
  };
  (void)world.find_lost(); // starts the vigil, which any slow wait would
  std::this_thread::sleep_for(300ms);
  settle();
  simulation::make_calls(world, [&](Call call, const std::function<void()>& work) {
    const std::int64_t before = messages();
    MPI_Barrier(MPI_COMM_WORLD);
    work();
    settle();
    std::array counts{messages() - before, tcp_connections() - of_mpi};
    MPI_Allreduce(MPI_IN_PLACE, counts.data(), 2, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (world.rank() == 0) {
      std::cout << simulation::call_names.at(static_cast<std::size_t>(call)) << " " << counts[0]
                << " " << counts[1] << "\n";
    }
  });
}

} // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  count_calls();
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
