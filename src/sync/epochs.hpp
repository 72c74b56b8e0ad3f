#pragma once

#include "sync/pipeline.hpp"
#include "team/courier.hpp"
#include "window/access/ports.hpp"

#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace farside::sync {

/// Post, start, complete and wait. Each post and each complete is one letter, so a group can have
/// any size, and a post for a later epoch simply waits in the mailbox.
class Epochs {
public:
  Epochs(const team::Courier& courier, detail::Ports& ports) noexcept
      : courier_{courier}, ports_{ports} {}

  void post(std::span<const int> origins);
  void wait();
  bool test();

  void start(std::span<const int> targets);
  void complete();

private:
  using Group = std::optional<std::vector<int>>;
  void begin(Group& group, std::span<const int> ranks, const char* call, const char* end);
  std::vector<int> take(Group& group, const char* call, const char* beginning);
  void receive_from_all(std::span<const int> ranks, team::Tag tag, const char* call) const;
  /// Whether a completion would wait for an acknowledgement from the network, and for no more.
  [[nodiscard]] bool needs_acknowledgement(int rank) const;
  /// False if one of them has not posted by then.
  [[nodiscard]] bool await_posts(std::span<const int> targets,
                                 Pipeline::Clock::time_point deadline) const;

  const team::Courier& courier_;
  detail::Ports& ports_;
  std::mutex mutex_;
  Group origins_; ///< those that have yet to complete
  Group targets_;
  Pipeline pipeline_;
};

} // namespace farside::sync
