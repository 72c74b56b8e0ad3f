#pragma once

#include "sync/pipeline.hpp"
#include "team/courier.hpp"
#include "window/access/ports.hpp"

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

namespace farside::sync {

/// Post, start, complete and wait, for groups of any size.
///
/// A target whose segment its node has mapped keeps a flag for each neighbour, which its post sets
/// and that origin's complete clears. Otherwise each post and each complete is one letter, which
/// follows the epoch's batches.
class Epochs {
public:
  Epochs(const team::Courier& courier, detail::Ports& ports) noexcept
      : courier_{courier}, ports_{ports}, segments_{ports.first().parts().segments} {}

  void post(std::span<const int> origins);
  void wait();
  bool test();

  void start(std::span<const int> targets);
  void complete();

private:
  /// The partners of an epoch. A call claims it, and so has it to itself until it returns.
  struct Group {
    enum class State : std::uint8_t { closed, claimed, open };
    std::atomic<State> state = State::closed;
    std::vector<int> ranks;
  };
  class Claim;
  enum class Notice : std::uint8_t { post, complete };

  void fill(Group& group, std::span<const int> ranks, const char* call) const;
  /// Null if the two use letters.
  [[nodiscard]] std::atomic<bool>* flag_of(Notice notice, int partner, bool is_sent) const noexcept;
  void notify(Notice notice, int rank) const;
  [[nodiscard]] bool has_come(Notice notice, int rank) const;
  /// False if that rank is lost. A stall report also names those of the rest that are missing.
  [[nodiscard]] bool await_first(Notice notice, std::span<const int> ranks, const char* call) const;
  void await_all(Notice notice, std::span<const int> ranks, const char* call) const;

  /// Whether a completion would wait for an acknowledgement from the network, and for no more.
  [[nodiscard]] bool needs_acknowledgement(int rank) const;
  /// False if one of them has not posted by then.
  [[nodiscard]] bool await_posts(std::span<const int> targets,
                                 Pipeline::Clock::time_point deadline) const;

  const team::Courier& courier_;
  detail::Ports& ports_;
  const detail::Segments& segments_;
  Group origins_;
  std::mutex testing_; ///< several threads may test at once
  Group targets_;
  Pipeline pipeline_; ///< under the claim on `targets_`
};

} // namespace farside::sync
