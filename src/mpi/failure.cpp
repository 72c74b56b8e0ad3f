#include "mpi/failure.hpp"

#include <array>
#include <new>

namespace farside::mpi {
namespace {

#if defined(MPI_ERR_PROC_FAILED)
constexpr int process_failed = MPI_ERR_PROC_FAILED;
#elif defined(MPIX_ERR_PROC_FAILED)
constexpr int process_failed = MPIX_ERR_PROC_FAILED;
#else
constexpr int process_failed = MPI_ERR_OTHER;
#endif

int class_of(ErrorCode code) noexcept {
  switch (code) {
  case ErrorCode::invalid_argument: return MPI_ERR_ARG;
  case ErrorCode::out_of_range: return MPI_ERR_RMA_RANGE;
  case ErrorCode::out_of_memory: return MPI_ERR_NO_MEM;
  case ErrorCode::unsupported: return MPI_ERR_UNSUPPORTED_OPERATION;
  case ErrorCode::synchronization: return MPI_ERR_RMA_SYNC;
  case ErrorCode::attach: return MPI_ERR_RMA_ATTACH;
  case ErrorCode::peer_failed: return process_failed;
  default: return MPI_ERR_OTHER;
  }
}

struct Cause {
  int error_class;
  const char* sentence; ///< valid while the exception is being handled
};

Cause current_cause() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return {failure.error_class(), failure.what()};
  } catch (const Error& error) {
    return {class_of(error.code()), error.what()};
  } catch (const std::bad_alloc&) {
    return {MPI_ERR_NO_MEM, "this process is out of memory"};
  } catch (const std::exception& error) {
    return {MPI_ERR_INTERN, error.what()};
  } catch (...) {
    return {MPI_ERR_INTERN, "a callback of the program's threw an exception"};
  }
}

} // namespace

void check_host(int code, const char* call) {
  if (code == MPI_SUCCESS) [[likely]] {
    return;
  }
  int error_class = MPI_ERR_OTHER;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  PMPI_Error_class(code, &error_class);
  PMPI_Error_string(code, cause.data(), &length);
  refuse(error_class, "the host's ", call, " failed: ", cause.data());
}

int class_of_failure() noexcept { return current_cause().error_class; }

int report_failure(const char* call, std::string_view window) noexcept {
  const Cause cause = current_cause();
  LatestFailure& latest = latest_failure();
  latest.error_class = cause.error_class;
  try {
    const bool lacks_window = std::string_view{cause.sentence}.find(window) == std::string::npos;
    latest.sentence = text(call, ": ", cause.sentence, lacks_window ? text(" (", window, ")") : "");
    warn(latest.sentence);
  } catch (const std::bad_alloc&) {
    latest.sentence.clear();
    warn(cause.sentence);
  }
  return cause.error_class;
}

LatestFailure& latest_failure() noexcept {
  static thread_local LatestFailure latest;
  return latest;
}

} // namespace farside::mpi
