#include "transport/loader.hpp"

#include "bootstrap/topology.hpp"
#include "core/text.hpp"
#include "transport/load_guard.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

namespace farside::transport {
namespace {

/// The libraries read these only as they load or start.
constexpr std::array ofi_defaults{
    // The PSM libraries, which libfabric links, take over fatal signals and pin the process.
    "IPATH_NO_BACKTRACE=1",
    "IPATH_NO_CPUAFFINITY=1",
    "HFI_NO_CPUAFFINITY=1",
    // ofi_rxm's own queue sizes cost over 100 MB an endpoint, and hints do not reach these.
    "FI_OFI_RXM_MSG_RX_SIZE=128",
    "FI_OFI_RXM_MSG_TX_SIZE=128",
    // Microseconds between its looks for new connections.
    "FI_OFI_RXM_CM_PROGRESS_INTERVAL=1000",
    // With a staging buffer, a send to a full socket completes and then waits for another poll.
    "FI_NET_STAGING_SBUF_SIZE=0",
    "FI_TCP_STAGING_SBUF_SIZE=0",
    // farside has shared memory of its own, and efa has no wait object while it uses its own.
    "FI_EFA_ENABLE_SHM_TRANSFER=0",
    // Its default monitor overwrites the memory hooks of others; see ofi/cache_monitor.hpp.
    "FI_MR_CACHE_MONITOR=disabled",
};
constexpr std::array ucx_defaults{"UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0"};

/// ofi_rxm's completion queue has 256 entries for each peer that libfabric expects, and a card
/// holds a few million. A peer is one context of a rank, but a large job does not use all at once.
const char* universe_of(const NetworkConfig& config) {
  const std::size_t contexts = std::clamp<std::size_t>(config.settings.contexts, 1, 1024);
  const std::size_t peers = std::clamp<std::size_t>(config.job.ranks * contexts, 64, 1024);
  static auto* const entries = new std::set<std::string>; // `environ` may point at them for ever
  return entries
      ->insert(text("FI_UNIVERSE_SIZE=", std::clamp<std::size_t>(config.job.ranks, peers, 8192)))
      .first->c_str();
}

std::vector<const char*> defaults_of(Transport which, const NetworkConfig& config) {
  if (which != Transport::ucx) {
    std::vector<const char*> defaults{ofi_defaults.begin(), ofi_defaults.end()};
    if (config.job.ranks != 0) {
      defaults.push_back(universe_of(config));
    }
    return defaults;
  }
  std::vector<const char*> defaults{ucx_defaults.begin(), ucx_defaults.end()};
  // UCX's memory hooks overwrite those of the MPI or libfabric, and only its caches need them.
  // A UCX that the MPI has loaded no longer reads this, and keeps its hooks.
  if (std::getenv("UCX_RCACHE_ENABLE") == nullptr && std::getenv("UCX_IB_REG_METHODS") == nullptr) {
    defaults.push_back("UCX_MEM_EVENTS=no");
  }
  return defaults;
}

std::string name_of(Transport which) { return which == Transport::ucx ? "ucx" : "ofi"; }

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// The folders in which the module may lie, the installed one first.
std::vector<std::string> module_folders(Transport which) {
  Dl_info symbol{};
  void* object = nullptr;
  if (dladdr1(&ofi_defaults, &symbol, &object, RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  std::array<char, PATH_MAX + 1> path{};
  if (*static_cast<link_map*>(object)->l_name != '\0') {
    // Unlike the library's file name, its origin is absolute and so survives a chdir.
    dlinfo(object, RTLD_DI_ORIGIN, path.data());
    return {text(path.data(), "/farside"), text(path.data(), "/transport/", name_of(which))};
  }
  // This code is part of the program itself: a unit test, somewhere in the build tree.
  std::vector<std::string> folders;
  if (readlink("/proc/self/exe", path.data(), PATH_MAX) > 0) {
    for (std::string up = parent_of(path.data()); !up.empty(); up = parent_of(up)) {
      folders.push_back(text(up, "/src/transport/", name_of(which)));
    }
  }
  return folders;
}

std::optional<std::string> find_module(Transport which) {
  for (const std::string& folder : module_folders(which)) {
    std::string file = text(folder, "/farside-", name_of(which), ".so");
    if (access(file.c_str(), F_OK) == 0) {
      return file;
    }
  }
  return std::nullopt;
}

/// A module stays loaded for good, because its library leaves threads and exit handlers behind.
const Module& load(Transport which) {
  const std::string name = name_of(which);
  const std::optional<std::string> file = find_module(which);
  if (!file) {
    const std::vector<std::string> folders = module_folders(which);
    fail(ErrorCode::transport, "this build of farside has no ", name, " back end: farside-", name,
         ".so is not in ", folders.empty() ? "its folder" : folders.front(), "; build with -D",
         name, "=enabled, or choose another with FARSIDE_TRANSPORT");
  }
  void* const handle = dlopen(file->c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* const module = handle != nullptr ? dlsym(handle, "farside_module") : nullptr;
  if (module == nullptr) {
    fail(ErrorCode::transport, "the ", name, " back end cannot be loaded: ", dlerror());
  }
  const Module& found = *static_cast<const Module*>(module);
  if (found.version != version()) {
    fail(ErrorCode::transport, *file, " belongs to farside ", found.version, ", and this is ",
         version(), "; install farside again");
  }
  return found;
}

/// Calls one entry of a module.
template <class Entry>
auto enter(Transport which, const Settings& settings, Job job, Entry Module::*entry) {
  NetworkConfig config{settings, {}, job};
  if (settings.interface != "lo") {
    config.nics = bootstrap::nics();
  }
  static std::mutex one_guard;
  const std::lock_guard lock{one_guard};
  const LoadGuard guard{defaults_of(which, config)};
  return (load(which).*entry)(config);
}

} // namespace

std::unique_ptr<Backend> open_network(Transport which, const Settings& settings, Job job) {
  return enter(which, settings, job, &Module::open);
}

bool is_built(Transport which) { return find_module(which).has_value(); }

} // namespace farside::transport

namespace farside {

std::vector<BackendInfo> probe_backends(const Settings& settings) {
  std::vector<BackendInfo> found;
  for (const Transport which : {Transport::ofi, Transport::ucx}) {
    try {
      found.push_back(transport::enter(which, settings, {}, &transport::Module::probe));
    } catch (const Error& error) {
      found.push_back({transport::name_of(which), "", error.what(), {}});
    }
  }
  return found;
}

} // namespace farside
