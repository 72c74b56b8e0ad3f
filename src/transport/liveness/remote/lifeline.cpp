#include "transport/liveness/remote/lifeline.hpp"

#include "core/os/pipe.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

namespace farside::transport::watchdog {
namespace {

constexpr std::size_t most_checks_per_tick = 32;

/// Descriptors are numbered from the lowest free one, so a high number means that few are left.
bool is_scarce(const Descriptor& descriptor) noexcept {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor.get()) >= limit.rlim_cur / 2;
}

} // namespace

Lifeline::Lifeline() : Lifeline{std::move(Pipe{}.write_end)} {}

Lifeline::Lifeline(Descriptor write_end)
    : handle_{handle_of(write_end)}, write_end_{std::in_place, std::move(write_end)} {}

void LifelineWatcher::watch(std::uint64_t peer, const FileHandle& lifeline) {
  if (try_open(peer, lifeline)) {
    return;
  }
  if (is_gone(lifeline)) {
    ended_(peer);
  } else {
    unopened_.emplace_back(peer, lifeline);
  }
}

void LifelineWatcher::tick() {
  for (std::size_t left = std::min(unopened_.size(), most_checks_per_tick); left > 0; --left) {
    const auto [peer, lifeline] = unopened_.front();
    if (is_gone(lifeline)) {
      ended_(peer);
    } else {
      unopened_.emplace_back(peer, lifeline);
    }
    unopened_.pop_front(); // last, so that an exception loses nothing
  }
}

bool LifelineWatcher::try_open(std::uint64_t peer, const FileHandle& lifeline) try {
  // A stopped peer in a container must not hold up the watch on all the others.
  Descriptor read_end = open_handle(lifeline, O_RDONLY | O_NONBLOCK);
  if (is_scarce(read_end)) {
    return false;
  }
  open_.try_emplace(peer, poller_, OwnDescriptor{std::move(read_end)}, 0U, [this, peer] {
    open_.erase(peer);
    ended_(peer);
  });
  return true;
} catch (const Error& error) {
  // Of a peer in a container, only its answer tells that it has cut the line and runs on.
  if (error.code() == ErrorCode::peer_failed) {
    ended_(peer);
    return true;
  }
  return false;
}

} // namespace farside::transport::watchdog
