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

thread_local int last_class = MPI_SUCCESS;
thread_local std::string last_sentence;

int report(int error_class, const char* call, const char* cause) noexcept {
  try {
    last_class = error_class;
    last_sentence = text(call, ": ", cause);
    warn(last_sentence);
  } catch (const std::bad_alloc&) {
    last_class = MPI_SUCCESS;
    warn(cause);
  }
  return error_class;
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

int report_failure(const char* call) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return report(failure.error_class(), call, failure.what());
  } catch (const Error& error) {
    return report(class_of(error.code()), call, error.what());
  } catch (const std::bad_alloc&) {
    return report(MPI_ERR_NO_MEM, call, "this process is out of memory");
  } catch (const std::exception& error) {
    return report(MPI_ERR_INTERN, call, error.what());
  }
}

std::string_view last_failure(int error_class) noexcept {
  return error_class == last_class && error_class != MPI_SUCCESS ? std::string_view{last_sentence}
                                                                 : std::string_view{};
}

} // namespace farside::mpi
