#pragma once

// All that the native library asks of MPI.

#include "bootstrap/bootstrap.hpp"

#include <mpi.h>

#include <functional>
#include <vector>

namespace farside::bootstrap {

/// True if this call started it.
bool start_mpi(int& argc, char**& argv);
void finish_mpi();

/// Throws unless MPI is running and `communicator` is an intracommunicator.
Place place_in(MPI_Comm communicator);

class MpiBootstrap final : public Bootstrap {
public:
  /// Throws as `place_in` does. It calls `idle` while it waits, so that farside serves others
  /// meanwhile. That must not throw, since MPI is at work on the caller's memory.
  MpiBootstrap(MPI_Comm communicator, std::function<void()> idle)
      : communicator_{communicator}, place_{place_in(communicator)}, idle_{std::move(idle)} {}

  [[nodiscard]] Place place() const override { return place_; }
  /// A program that has only sessions has no MPI_COMM_WORLD, so there the team stands for the job.
  [[nodiscard]] Place place_in_job() const override;
  [[nodiscard]] bool is_spawned() const override;
  Numbers largest(Numbers mine) override;
  void gather(std::span<std::byte> slots) override;
  void broadcast(std::span<std::byte> data, int root) override;
  void trade(std::span<const int> partners, std::span<const std::byte> mine,
             std::span<std::byte> theirs) override;
  void prepare_trades() override;

private:
  MPI_Comm communicator_;
  Place place_;
  std::function<void()> idle_;
  std::vector<int> tables_; ///< a trade's three, of a number for each rank
};

} // namespace farside::bootstrap
