#pragma once

#include "core/bytes.hpp"
#include "core/faults.hpp"
#include "team/exchanges.hpp"

#include <farside/error.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside::team {

/// "`task` failed on rank 2: the process is out of memory", or just the last words if even that
/// finds no memory.
Error out_of_memory_on(int rank, std::string_view task) noexcept;

/// Agree, then act. A collective call runs its local steps through `attempt`, which never throws,
/// and makes the same exchanges whatever failed. After `conclude`, every rank has either got
/// what the exchange gives or thrown the same error: that of the lowest rank that failed.
class Agreement {
public:
  /// `task` starts the error's sentence: "creating a window".
  Agreement(std::string_view task, int rank) noexcept : task_{task}, rank_{rank} {
    Shortage::prepare();
  }

  /// Runs `work`, unless a failure is known already.
  template <class Work> void attempt(std::string_view step, Work&& work) noexcept {
    if (!failure_) {
      try {
        work();
      } catch (...) {
        record_current_exception(step);
      }
    }
  }
  template <class Work> void attempt(detail::Step step, Work&& work) noexcept {
    attempt(name_of(step), [&] {
      check_injected_failure(step);
      work();
    });
  }

  [[nodiscard]] const std::optional<Error>& failure() const noexcept { return failure_; }

  /// Shares records and failures among some of the ranks. Empty if a failure is known.
  std::vector<Bytes> exchange(const Allgather& allgather, ByteSpan mine);
  /// The same among all of them, and throws if a failure is known.
  std::vector<Bytes> conclude(const Allgather& allgather, ByteSpan mine = {});
  /// These cost a rank no more than log P records. The first gives the lowest rank's that is not
  /// empty, and the second all of them merged.
  Bytes conclude(const Auction& auction, ByteSpan mine = {});
  Bytes conclude(const Allreduce& allreduce, ByteSpan mine, const Merge& merge);

private:
  void record_current_exception(std::string_view step) noexcept;
  /// Adopts a failure that comes before its own, or else leaves only the record.
  void hear(Bytes& said);
  void rethrow() const;

  std::string_view task_;
  int rank_;
  std::optional<Error> failure_;
};

} // namespace farside::team
