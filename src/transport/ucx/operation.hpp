#pragma once

// UCX completes requests from inside many of its calls, but a Waiter is told only by a poll.

#include "transport/backend.hpp"
#include "transport/ucx/link.hpp"

#include <ucp/api/ucp.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

namespace farside::transport::ucx {

class Operations;

/// One post, which waits for a request of UCX's, and for a flush if it is a write.
struct Operation {
  Operations* owner = nullptr;
  Link* link = nullptr;
  Lane lane = Lane::main;
  Waiter* waiter = nullptr; ///< null once told
  Operation* next = nullptr;
  int requests = 0;
  ucs_status_t status = UCS_OK;

  // Of a write
  Operation* flushed_with = nullptr; ///< the one before it that the same flush covers
  Bytes copy;                        ///< of a source that could not be registered where it lay

  // Of a send, which may have to be repeated
  Buffer* buffer = nullptr;
  std::size_t bytes = 0;
  bool is_held = false; ///< until its link has dialled again

  // An atomic cannot be cancelled, so UCX is given these words and never the caller's.
  std::uint64_t operand = 0;
  std::uint64_t reply = 0;
  std::span<std::byte> result;

  /// The parameters of a request that is to be passed to `track`.
  [[nodiscard]] ucp_request_param_t request_params() noexcept;
  /// Takes what one of UCX's `_nbx` calls returned.
  void track(ucs_status_ptr_t request) noexcept;
};

/// The operations of one worker. It outlives the worker, whose destruction completes the last ones.
class Operations : public Pinned {
public:
  Operation& begin(Link& link, Lane lane, Waiter& waiter);
  /// Once all of its requests are made.
  Post end(Operation& operation) noexcept;
  /// Before `end`: `write` is not complete until a flush is. A lone write gets one at once, and
  /// those that follow while it is in flight share the one that `flush_writes` makes.
  void await_flush(Operation& write) noexcept;
  void flush_writes() noexcept;
  [[nodiscard]] bool has_unflushed() const noexcept { return !unflushed_.empty(); }
  /// Makes room, so that `await_flush` cannot fail.
  void expect_links(std::size_t count) { unflushed_.reserve(std::bit_ceil(count)); }
  /// The last of its requests has completed.
  void complete(Operation& operation) noexcept;

  [[nodiscard]] bool has_completed() const noexcept { return first_completed_ != nullptr; }
  /// Tells the Waiters of completed operations. True if there were any.
  bool report() noexcept;
  /// Tells the Waiters of the atomics in flight on `link`, which has failed.
  void give_up_atomics(const Link& link) noexcept;
  /// Whether all that is in flight on `link` has failed, and is held.
  [[nodiscard]] bool holds_all_of(const Link& link) const noexcept;
  /// Has `start` make the requests of those again.
  template <class Start> void repeat(const Link& link, Start start) noexcept {
    for (Operation& operation : all_) {
      if (operation.link == &link && std::exchange(operation.is_held, false)) {
        operation.requests = 1;
        operation.status = link.failure();
        if (operation.status == UCS_OK) {
          start(operation);
        }
        if (--operation.requests == 0) {
          complete(operation);
        }
      }
    }
  }
  /// Whether UCX may still touch a Buffer or the caller's memory.
  [[nodiscard]] bool use_callers_memory() const noexcept;

private:
  void recycle(Operation& operation) noexcept;

  std::deque<Operation> all_;
  std::vector<Link*> unflushed_;
  Operation* first_free_ = nullptr;
  Operation* first_completed_ = nullptr;
  Operation** completed_end_ = &first_completed_;
};

} // namespace farside::transport::ucx
