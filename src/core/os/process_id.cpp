#include "core/os/process_id.hpp"

#include "core/os/proc.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>

namespace farside {
namespace {

// From the lowest bit: the pid, the namespace, and the random rest. No pid has more bits than
// this, and the kernel numbers namespaces densely, so their low bits tell them apart.
constexpr int field_bits = 22;
constexpr std::uint64_t field_mask = (std::uint64_t{1} << field_bits) - 1;

constinit std::atomic<ProcessId> known_id = ProcessId::none;
constinit std::atomic<bool> proc_is_own = false; ///< published by `known_id`
[[maybe_unused]] const int forgets_id_in_child =
    pthread_atfork(nullptr, nullptr, [] { known_id = ProcessId::none; });

/// 0 if /proc does not tell.
std::uint32_t namespace_at(const char* path) noexcept {
  struct stat status {};
  return ::stat(path, &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

std::uint64_t pid_namespace_of(ProcessId process) noexcept {
  return static_cast<std::uint64_t>(process) >> field_bits & field_mask;
}

[[gnu::cold]] ProcessId make_own_id() noexcept {
  const auto pid = static_cast<std::uint64_t>(::getpid());
  std::array<char, 16> self{};
  proc_is_own = ::readlink("/proc/self", self.data(), self.size() - 1) > 0 &&
                leading_number(self.data()) == pid;
  // This only tells a process from a later one, so it can do without.
  std::uint64_t random = 0;
  [[maybe_unused]] const int failed = ::getentropy(&random, sizeof random);
  const std::uint64_t space = namespace_at("/proc/self/ns/pid") & field_mask;
  const auto made = static_cast<ProcessId>((random << field_bits | space) << field_bits | pid);
  ProcessId earlier = ProcessId::none;
  return known_id.compare_exchange_strong(earlier, made) ? made : earlier;
}

} // namespace

ProcessId own_process() noexcept {
  const ProcessId known = known_id.load(std::memory_order_acquire);
  return known != ProcessId::none ? known : make_own_id();
}

std::int32_t shown_pid(ProcessId process) noexcept {
  return static_cast<std::int32_t>(static_cast<std::uint64_t>(process) & field_mask);
}

std::optional<std::int32_t> pid_for_calls(ProcessId process) noexcept {
  const std::uint64_t space = pid_namespace_of(process);
  if (process == own_process() || (space != 0 && space == pid_namespace_of(own_process()))) {
    return shown_pid(process);
  }
  return std::nullopt;
}

std::optional<std::int32_t> pid_in_proc(ProcessId process) noexcept {
  const auto pid = pid_for_calls(process);
  return proc_is_own ? pid : std::nullopt;
}

std::uint32_t network_namespace() noexcept { return namespace_at("/proc/thread-self/ns/net"); }

} // namespace farside
