#pragma once

#include "transport/backend.hpp"
#include "transport/liveness/watcher.hpp"

namespace farside::transport {

/// The parts of an engine that reach other processes. The simulator in tests/ has its own.
class Platform : public Pinned {
public:
  virtual std::unique_ptr<Backend> open_shm(const Settings& settings) = 0;
  virtual std::unique_ptr<Backend> open_network(Transport which, const Settings& settings,
                                                Job job) = 0;
  virtual std::unique_ptr<Watcher> start_watcher(std::chrono::milliseconds timeout,
                                                 Watcher::Callbacks callbacks) = 0;
};

Platform& this_machine() noexcept;

} // namespace farside::transport
