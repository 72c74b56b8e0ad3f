#pragma once

#include "transport/backend.hpp"

#include <farside/error.hpp>

#include <string>

namespace farside::transport {

/// Why something that was issued did not happen. The transport knows no ranks, so `predicate`
/// completes a sentence that starts "rank 3 ".
struct Failure {
  ErrorCode code;
  std::string predicate;
  // As the target tells them.
  int revoker = no_rank;
  int lost = no_rank; ///< a third rank, for which a remote function has failed
};

/// Sets `cause` to the parts, or to words so few that they need no memory.
template <class... Parts> void note_failure(std::string& cause, const Parts&... parts) noexcept {
  try {
    cause = text(parts...);
  } catch (const std::bad_alloc&) {
    cause = "out of memory";
  }
}

/// Follows the pieces of one operation. Called under its worker's lock.
class Tracker : public Pinned {
public:
  /// Before a piece is posted.
  virtual void expect() noexcept = 0;
  /// Once for each piece. False if nobody will see `failure`, so that a flush must report it.
  virtual bool settle(const Failure* failure) noexcept = 0;
};

/// The rest of an operation that its stream has had no room for, and whose caller has not waited.
/// Called under its worker's lock.
class Feeder : public Pinned {
public:
  /// Adds about one batch at most. True once all is there.
  virtual bool add() = 0;
  /// In place of the remaining calls of `add`.
  virtual void abandon(const Failure& failure) noexcept = 0;
};

} // namespace farside::transport
