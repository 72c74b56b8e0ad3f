#include "bootstrap/mpi.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

namespace farside::bootstrap {
namespace {

void check(int result, const char* call) {
  if (result != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> message{};
    int length = 0;
    PMPI_Error_string(result, message.data(), &length);
    fail(ErrorCode::system, call, " failed: ", message.data());
  }
}

bool is_running() {
  int started = 0;
  int finished = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finished);
  if (finished != 0) {
    fail(ErrorCode::invalid_argument,
         "MPI has been finalized, and cannot start again. To start farside more than once, call "
         "MPI_Init before the first Runtime");
  }
  return started != 0;
}

bool has_world() {
  int started = 0;
  int finished = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

/// A session's communicator works before MPI_Init and after MPI_Finalize.
bool needs_world([[maybe_unused]] MPI_Comm communicator) {
#if defined(MPI_SESSION_NULL)
  return communicator == MPI_COMM_WORLD || communicator == MPI_COMM_SELF ||
         communicator == MPI_COMM_NULL;
#else
  return true;
#endif
}

void await(MPI_Request request, const std::function<void()>& idle) {
  for (int done = 0;; idle()) {
    check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) {
      return;
    }
  }
}

} // namespace

bool start_mpi(int& argc, char**& argv) {
  if (is_running()) {
    return false;
  }
  int provided = 0;
  check(MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
  return true;
}

void finish_mpi() {
  int finished = 0;
  PMPI_Finalized(&finished);
  if (finished == 0) {
    check(MPI_Finalize(), "MPI_Finalize");
  }
}

Place place_in(MPI_Comm communicator) {
  if (needs_world(communicator) && !is_running()) {
    fail(ErrorCode::invalid_argument,
         "MPI is not running. Call MPI_Init first, or give argc and argv to the Runtime");
  }
  int is_inter = 1;
  if (communicator != MPI_COMM_NULL) {
    check(PMPI_Comm_test_inter(communicator, &is_inter), "MPI_Comm_test_inter");
  }
  if (is_inter != 0) {
    fail(ErrorCode::invalid_argument, "a team needs an intracommunicator, not ",
         communicator == MPI_COMM_NULL ? "MPI_COMM_NULL" : "an intercommunicator");
  }
  Place place{};
  check(PMPI_Comm_rank(communicator, &place.rank), "MPI_Comm_rank");
  check(PMPI_Comm_size(communicator, &place.size), "MPI_Comm_size");
  return place;
}

Place MpiBootstrap::place_in_job() const { return has_world() ? place_in(MPI_COMM_WORLD) : place_; }

bool MpiBootstrap::is_spawned() const {
  MPI_Comm parent = MPI_COMM_NULL;
  if (has_world()) {
    PMPI_Comm_get_parent(&parent);
  }
  return parent != MPI_COMM_NULL;
}

Bootstrap::Numbers MpiBootstrap::largest(Numbers mine) {
  Numbers all{};
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Iallreduce(mine.data(), all.data(), static_cast<int>(all.size()), MPI_INT64_T, MPI_MAX,
                        communicator_, &request),
        "MPI_Iallreduce");
  await(request, idle_);
  return all;
}

void MpiBootstrap::gather(std::span<std::byte> slots) {
  if (slots.size() > INT_MAX) {
    fail(ErrorCode::limit_exceeded, "the addresses of ", place_.size, " ranks exceed 2 GiB");
  }
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, slots.data(),
                        static_cast<int>(slots.size()) / place_.size, MPI_BYTE, communicator_,
                        &request),
        "MPI_Iallgather");
  await(request, idle_);
}

void MpiBootstrap::broadcast(std::span<std::byte> data, int root) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Ibcast(data.data(), static_cast<int>(data.size()), MPI_BYTE, root, communicator_,
                    &request),
        "MPI_Ibcast");
  await(request, idle_);
}

void MpiBootstrap::prepare_trades() { tables_.resize(3 * static_cast<std::size_t>(place_.size)); }

// Messages of our own could meet the program's on its communicator. This sends none where the
// count is 0.
void MpiBootstrap::trade(std::span<const int> partners, std::span<const std::byte> mine,
                         std::span<std::byte> theirs) {
  std::ranges::fill(tables_, 0);
  int* const counts = tables_.data();
  int* const zeros = counts + place_.size;
  int* const places = zeros + place_.size;
  for (int place = 0; const int partner : partners) {
    counts[partner] = static_cast<int>(mine.size());
    places[partner] = std::exchange(place, place + counts[partner]);
  }
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Ialltoallv(mine.data(), counts, zeros, MPI_BYTE, theirs.data(), counts, places,
                        MPI_BYTE, communicator_, &request),
        "MPI_Ialltoallv");
  await(request, idle_);
}

} // namespace farside::bootstrap
