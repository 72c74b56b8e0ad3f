#pragma once

#include <farside/export.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

enum class Transport { automatic, ofi, ucx };
enum class TransferMode { automatic, batched, native };
enum class OfiMode { automatic, one_sided, two_sided };
enum class OfiAddressing { automatic, virtual_address };
enum class Switch { automatic, on, off };
/// What a target's network card does while its CPU does nothing. Each includes the one before.
enum class Offload {
  automatic,
  none,
  transfers,        ///< reads and writes
  atomics,          ///< add and compare-and-swap on 64 bits, and perhaps others
  coherent_atomics, ///< which are also atomic with the CPU's
};

/// The one table of settings: type, name, default, whether a team's ranks must agree, help.
/// The variable of a setting is FARSIDE_ and its name in capitals. New rows go at the end.
// clang-format off
#define FARSIDE_DETAIL_SETTINGS(X) \
  X(Transport, transport, Transport::automatic, true, \
    "The network back end. auto takes OFI, or UCX if OFI cannot start or only UCX has the card.") \
  X(bool, shm, true, true, \
    "Use shared memory within a host. When off, that traffic goes over the network back end.") \
  X(TransferMode, transfer, TransferMode::automatic, false, \
    "How contiguous puts and gets reach unmapped memory. auto chooses by back end and size.") \
  X(std::size_t, native_threshold, 0, false, \
    "Bytes from which auto takes native transfers. 0 leaves the choice to the back end.") \
  X(std::string, interface, {}, false, \
    "The network interface or device, such as ib0 or mlx5_0. Empty takes the nearest one.") \
  X(std::string, ofi_provider, {}, true, \
    "The libfabric providers to try, as in verbs,tcp, or to avoid, as in ^psm3. Empty: the best.") \
  X(OfiMode, ofi_mode, OfiMode::automatic, true, \
    "two_sided carries everything as messages. one_sided demands a provider with RMA.") \
  X(OfiAddressing, ofi_addressing, OfiAddressing::automatic, true, \
    "virtual_address makes the provider use virtual addresses and keys of its own.") \
  X(bool, ofi_scalable_endpoints, true, true, \
    "Make contexts from a scalable endpoint where the provider has one.") \
  X(std::size_t, contexts, 16, false, \
    "Contexts with resources of their own, the default one included. Further ones share.") \
  X(bool, cma, true, false, \
    "Use cross-memory attach for large transfers to the user's own memory within a host.") \
  X(bool, progress_thread, true, false, \
    "Serve other ranks from a thread once a window has a segment that a peer cannot map.") \
  X(Switch, yield, Switch::automatic, false, \
    "Give up the core at once while waiting. auto does when a host has more ranks than cores.") \
  X(std::chrono::milliseconds, peer_timeout, std::chrono::seconds{10}, false, \
    "How long a host may be unreachable before its ranks count as dead. 0 waits for ever.") \
  X(std::chrono::milliseconds, stall_warning, std::chrono::seconds{60}, false, \
    "How long a call may wait before it prints what it waits for. 0 never prints.") \
  X(bool, stats, false, false, \
    "Print each rank's operations and bytes by path at shutdown.") \
  X(std::string, pretend_nodes, {}, true, \
    "For tests: split each host into this many nodes, or list each rank's node, as in 0,0,0,1.") \
  X(bool, deferred_locks, false, false, \
    "Let MPI_Win_lock and MPI_Win_lock_all return before they hold. Saves a round trip.") \
  X(Offload, offload, Offload::automatic, true, \
    "What the network card serves without the target's CPU. auto asks the back end.") \
  X(std::chrono::milliseconds, batch_delay, std::chrono::milliseconds{1}, false, \
    "How long the progress thread lets a batch wait for more operations. 0 means up to 0.2 s.") \
  X(bool, device_checks, true, false, \
    "Have the drop-in ask CUDA's driver, if it is loaded, whether each buffer is on a GPU.") \
  X(std::size_t, small_team, 16, true, \
    "The most ranks that exchange all addresses and keys at once. More fetch them on first use.") \
  X(std::string, profile, {}, true, \
    "Write the job's profile to this file at shutdown, and print where the time went.") \
  X(bool, check, false, true, \
    "Hold operations as long as allowed, and report races and mismatched calls. Much slower.")
// clang-format on

/// A program's choices. `FARSIDE_*` variables override them.
struct Settings {
#define FARSIDE_DETAIL_FIELD(type, name, initial, agreed, help) type name = initial;
  FARSIDE_DETAIL_SETTINGS(FARSIDE_DETAIL_FIELD)
#undef FARSIDE_DETAIL_FIELD
};

/// One row of the table, as text.
struct SettingInfo {
  std::string name;     ///< "peer_timeout"
  std::string variable; ///< "FARSIDE_PEER_TIMEOUT"
  std::string choices;  ///< "auto, ofi or ucx", "a size such as 64k", ...
  std::string default_value;
  std::string value;
  std::string help;
  bool must_agree = false;
};

FARSIDE_API std::vector<SettingInfo> describe(const Settings& settings);

/// Sets one setting, by name or by variable, from text. Throws `invalid_setting`.
FARSIDE_API void set(Settings& settings, std::string_view name, std::string_view value);

/// `settings` with the `FARSIDE_*` variables applied. Throws `invalid_setting`.
FARSIDE_API Settings with_environment(Settings settings = {});

} // namespace farside
