#pragma once

// Within a host. Each process holds the only write end of a pipe and never writes, so its readers
// see a hang-up exactly when it ends. Unlike a pidfd this works on old kernels and under Valgrind.

#include "memory/shared_memory.hpp"
#include "transport/liveness/poller.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

namespace farside::transport::watchdog {

class Lifeline {
public:
  Lifeline();
  [[nodiscard]] const FileHandle& handle() const noexcept { return handle_; }
  /// As if the process had ended.
  void cut() noexcept { write_end_.reset(); }

private:
  explicit Lifeline(Descriptor write_end);

  FileHandle handle_;
  std::optional<OwnDescriptor> write_end_;
};

class LifelineWatcher {
public:
  LifelineWatcher(Poller& poller, std::function<void(std::uint64_t peer)> ended)
      : poller_{poller}, ended_{std::move(ended)} {}

  void watch(std::uint64_t peer, const FileHandle& lifeline);
  /// Looks at some of the lifelines for which there was no descriptor to spare.
  void tick();

private:
  /// False if the lifeline has to be looked at again.
  bool try_open(std::uint64_t peer, const FileHandle& lifeline);

  Poller& poller_;
  std::function<void(std::uint64_t peer)> ended_;
  std::map<std::uint64_t, Poller::Source> open_;
  std::deque<std::pair<std::uint64_t, FileHandle>> unopened_;
};

} // namespace farside::transport::watchdog
