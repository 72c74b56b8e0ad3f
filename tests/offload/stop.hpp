#pragma once

#include "support/ranks.hpp"

#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace farside::test {

inline bool has_running_thread(int pid) {
  const std::filesystem::path tasks = "/proc/" + std::to_string(pid) + "/task";
  for (const auto& task : std::filesystem::directory_iterator{tasks}) {
    std::string line;
    std::getline(std::ifstream{task.path() / "stat"}, line);
    if (line.find(") T ") == std::string::npos) {
      return true;
    }
  }
  return false;
}

/// Collective. Runs `work` on rank 0 while all threads of all other ranks are stopped. Whatever
/// needs one of them runs into the test's time limit.
inline void with_others_stopped(const std::function<void()>& work) {
  const int own = getpid();
  std::vector<int> pids(static_cast<std::size_t>(rank_count()));
  mpi_barrier();
  MPI_Allgather(&own, 1, MPI_INT, pids.data(), 1, MPI_INT, MPI_COMM_WORLD);
  mpi_barrier();
  if (my_rank() == 0) {
    pids.erase(pids.begin());
    for (const int pid : pids) {
      while (has_running_thread(pid)) {
        std::this_thread::yield();
      }
    }
    EXPECT_NO_THROW(work());
    for (const int pid : pids) {
      EXPECT_FALSE(has_running_thread(pid));
      kill(pid, SIGCONT);
    }
  } else {
    (void)std::raise(SIGSTOP);
  }
  mpi_barrier();
}

} // namespace farside::test
