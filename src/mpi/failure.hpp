#pragma once

// From exceptions to MPI's error classes.

#include "core/text.hpp"

#include <mpi.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace farside::mpi {

/// A breach of one of MPI's own rules, which the native API does not have.
class Failure : public std::runtime_error {
public:
  Failure(int error_class, const std::string& message)
      : std::runtime_error{message}, error_class_{error_class} {}

  [[nodiscard]] int error_class() const noexcept { return error_class_; }

private:
  int error_class_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(int error_class, const Parts&... parts) {
  throw Failure{error_class, text(parts...)};
}

/// Throws if the host's `call` gave an error `code`.
void check_host(int code, const char* call);

/// Inside a catch block: the error's class.
int class_of_failure() noexcept;

/// Inside a catch block: warns that `call` failed, on which window and why, and returns the error's
/// class.
///
/// The code that a program gets is the bare class, which has no room for the cause. A code of
/// farside's own would break the many programs that compare Open MPI's codes with classes.
[[gnu::cold]] int report_failure(const char* call, std::string_view window = {}) noexcept;

/// What this thread's latest `report_failure` found.
struct LatestFailure {
  int error_class = MPI_SUCCESS;
  std::string sentence; ///< empty if there was no memory for it
  /// While an error handler runs for it.
  bool is_being_handled = false;
};
LatestFailure& latest_failure() noexcept;

} // namespace farside::mpi
