#pragma once

#include <cstdint>
#include <optional>

namespace farside {

/// Names a process to any other of the machine. A pid cannot: each PID namespace has its own, and
/// in containers all ranks may have the same. This adds the namespace and a random number.
enum class ProcessId : std::uint64_t { none = 0 };

/// Cheap, and different in a forked child.
ProcessId own_process() noexcept;

/// The pid in its own namespace, for messages only.
std::int32_t shown_pid(ProcessId process) noexcept;
/// The pid for system calls, if it lives in this process's PID namespace.
std::optional<std::int32_t> pid_for_calls(ProcessId process) noexcept;
/// The pid under /proc, if further that belongs to this namespace.
std::optional<std::int32_t> pid_in_proc(ProcessId process) noexcept;

/// Equal for the processes of one network namespace.
std::uint32_t network_namespace() noexcept;

} // namespace farside
