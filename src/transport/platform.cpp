#include "transport/platform.hpp"

#include "transport/liveness/watchdog.hpp"
#include "transport/loader.hpp"
#include "transport/shm/backend.hpp"

#include <array>
#include <new>

namespace farside::transport {
namespace {

class Machine final : public Platform {
public:
  std::unique_ptr<Backend> open_shm(const Settings& settings) override {
    return transport::open_shm(settings);
  }
  std::unique_ptr<Backend> open_network(Transport which, const Settings& settings,
                                        Job job) override {
    return transport::open_network(which, settings, job);
  }
  std::unique_ptr<Watcher> start_watcher(std::chrono::milliseconds timeout,
                                         Watcher::Callbacks callbacks) override {
    return std::make_unique<Watchdog>(timeout, std::move(callbacks));
  }
};

} // namespace

Platform& this_machine() noexcept {
  // Never destroyed, since a static Runtime may outlive it.
  alignas(Machine) static std::array<std::byte, sizeof(Machine)> room;
  static auto* const machine = new (room.data()) Machine;
  return *machine;
}

} // namespace farside::transport
