#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace farside {

/// What this process can still take without waking the OOM killer. File cache counts as free.
struct Headroom {
  std::uint64_t bytes = std::numeric_limits<std::uint64_t>::max();
  std::string limiter; ///< "this machine", or "the cgroup /sys/fs/cgroup/job"
};

/// Reads the machine's free memory, and the limits of this process's cgroup and those above it.
class MemoryGauge {
public:
  /// `root` is the folder that holds proc/ and the cgroup mounts; empty for the real ones.
  explicit MemoryGauge(std::string root = {});

  [[nodiscard]] Headroom read() const;
  [[nodiscard]] bool has_read_mounts() const noexcept { return has_read_mounts_; }

private:
  struct Mount {
    bool version_2;
    std::string group;  ///< the one that is mounted; inside a container not the topmost
    std::string folder; ///< where
  };

  std::string root_;
  std::vector<Mount> mounts_;
  bool has_read_mounts_ = false;
};

} // namespace farside
