#pragma once

#include <farside/export.h>

#include <stdexcept>
#include <string>

namespace farside {

/// The values are stable, and equal to the C API's.
enum class ErrorCode : int {
  invalid_argument = 1,
  out_of_range = 2,    ///< an access outside the target's segment or attached regions
  out_of_memory = 3,   ///< also a size that overflows, and a heap that is full
  invalid_setting = 4, ///< a bad value, or ranks that disagree
  unsupported = 5,
  transport = 6,       ///< a back end could not start, or reported a failure
  system = 7,          ///< a system call or MPI failed
  synchronization = 8, ///< an unlock without a lock, a complete without a start, and the like
  attach = 9,          ///< regions overlap, or the region is not attached
  peer_failed = 10,    ///< Error::rank() died, left, or cannot be reached
  revoked = 11,        ///< Error::rank() revoked the window
  limit_exceeded = 12,
  function_failed = 13, ///< a remote function threw on Error::rank(), or could not run there
};

inline constexpr int no_rank = -1;

/// What every farside call throws. A collective call throws the same one on every rank.
class FARSIDE_API Error : public std::runtime_error {
public:
  Error(ErrorCode code, const std::string& message, int rank = no_rank)
      : std::runtime_error{message}, code_{code}, rank_{rank} {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  /// The rank that failed, in the team of the call, or `no_rank` if the fault is the caller's.
  [[nodiscard]] int rank() const noexcept { return rank_; }

private:
  ErrorCode code_;
  int rank_;
};

} // namespace farside
