#include "transport/ucx/context.hpp"

#include <net/if.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>

namespace farside::transport::ucx {
namespace {

/// Of the library that is loaded, which may be newer than the headers.
bool version_before(unsigned minor) {
  unsigned loaded_major = 0;
  unsigned loaded_minor = 0;
  unsigned release = 0;
  ucp_get_version(&loaded_major, &loaded_minor, &release);
  return loaded_major == 1 && loaded_minor < minor;
}

/// Of UCX's own part of a request, which lies before the user's.
std::atomic<std::size_t> request_bytes = 0;

/// UCX answers a read from a request that it has not wholly initialised. If the reader has gone and
/// that answer is dropped, it follows the pointers that it finds there. Seen in 1.13 to 1.22.
void clear_new_request(void* users_part) {
  std::memset(static_cast<std::byte*>(users_part) - request_bytes, 0, request_bytes);
}

bool user_sets(const std::string& name) { return std::getenv(("UCX_" + name).c_str()) != nullptr; }

/// Settings for one context, so that an MPI which shares the library is left alone.
class Config {
public:
  Config() {
    ucp_config_t* config = nullptr;
    check(ucp_config_read(nullptr, nullptr, &config), "read its UCX_* variables");
    config_.reset(config);
    // Within a node farside has its own shared memory, so what comes here is meant for the network.
    prefer("TLS", "^sm");
    // The cache learns of munmap by patching the C library, which is unsafe once threads run, and
    // which an MPI's own hooks undo. Without it UCX bounces a buffer or registers it for one use.
    prefer("RCACHE_ENABLE", "n");
  }

  void set(const std::string& name, const std::string& value) {
    check(ucp_config_modify(config_.get(), name.c_str(), value.c_str()),
          text("set ", name, " to ", value));
  }

  void prefer(const std::string& name, const std::string& value) {
    if (!user_sets(name)) {
      set(name, value);
    }
  }

  /// Only for a transport that is in use, or UCX warns.
  void prefer_in(const std::string& table, const std::string& name, const std::string& value) {
    const std::string qualified = table + '_' + name;
    if (!user_sets(qualified) && !user_sets(name)) {
      set(version_before(17) ? name : qualified, value);
    }
  }

  /// Before 1.16 the IB transports have a second cache, which patches the C library too.
  void avoid_ib_cache() {
    if (version_before(16) && !user_sets("RCACHE_ENABLE")) {
      prefer_in("IB", "REG_METHODS", "direct");
    }
  }

  /// What a context with these settings would have. UCX warns of unused settings only when it
  /// makes a worker.
  [[nodiscard]] std::vector<Resource> resources() && {
    avoid_ib_cache();
    return resources_of(start().get());
  }

  [[nodiscard]] ContextHandle start(std::size_t ranks = 0) const {
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
    params.features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 |
                      UCP_FEATURE_WAKEUP;
    params.mt_workers_shared = 1;
    if (ranks != 0) { // by which UCX chooses between rc and dc
      params.field_mask |= UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
      params.estimated_num_eps = ranks;
    }
    params.field_mask |= UCP_PARAM_FIELD_REQUEST_INIT;
    params.request_init = clear_new_request;
    ucp_context_h context = nullptr;
    check(ucp_init(&params, config_.get(), &context),
          "start with the transports and devices that UCX_TLS and UCX_NET_DEVICES allow");
    ContextHandle handle{context};
    ucp_context_attr_t attributes{};
    attributes.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE;
    check(ucp_context_query(context, &attributes), "describe its context");
    request_bytes = attributes.request_size;
    return handle;
  }

private:
  ConfigHandle config_;
};

void tune_tcp(Config& config) {
  // A whole message in one segment: UCX then neither splits it nor puts it together in a copy.
  const std::string segment = std::to_string(max_message + 256);
  config.prefer_in("TCP", "RX_SEG_SIZE", segment);
  config.prefer_in("TCP", "TX_SEG_SIZE", segment);
  // A blocking connect to a host that is cut off would hold the channel for minutes.
  config.prefer_in("TCP", "CONN_NB", "y");
  config.prefer_in("TCP", "KEEPIDLE", "inf");
}

/// UCX_NET_DEVICES overrules the setting, but a name that this host lacks is still a mistake.
void check_interface_exists(const NetworkConfig& network) {
  const std::string& name = network.settings.interface;
  if (!name.empty() && if_nametoindex(name.c_str()) == 0) {
    Config config;
    config.set("NET_DEVICES", "all");
    choose_device(std::move(config).resources(), network);
  }
}

} // namespace

std::vector<Resource> survey() { return Config{}.resources(); }

ContextHandle open_context(const NetworkConfig& network) {
  Config config;
  std::vector<Resource> resources = survey();
  if (user_sets("NET_DEVICES")) {
    check_interface_exists(network);
  } else if (const std::string device = choose_device(resources, network); !device.empty()) {
    config.set("NET_DEVICES", device);
    std::erase_if(resources, [&](const Resource& other) { return other.device != device; });
  }
  const auto has = [&resources](bool (Resource::*kind)() const noexcept) {
    return std::any_of(resources.begin(), resources.end(), std::mem_fn(kind));
  };
  if (!has(&Resource::is_network) && !user_sets("TLS")) {
    fail(ErrorCode::transport, "UCX finds no active network device",
         user_sets("NET_DEVICES") ? " among those that UCX_NET_DEVICES names" : "",
         "; `ucx_info -d` lists what it has");
  }

  // farside's watchdog decides who is dead, by `peer_timeout`, and an idle worker should sleep.
  config.prefer("KEEPALIVE_INTERVAL", "inf");
  // Otherwise the first message waits for UCX's own thread, and the wait for that thread spins.
  config.prefer("ADAPTIVE_PROGRESS", "n");
  config.prefer("USE_MT_MUTEX", "y");
  if (has(&Resource::is_tcp)) {
    tune_tcp(config);
  }
  if (has(&Resource::is_rdma)) {
    config.avoid_ib_cache();
  } else if (has(&Resource::is_tcp)) {
    // A copying send counts as finished while part of it still waits for room in the socket, and
    // so for this process to poll. One without a copy is finished when the kernel has all of it.
    config.prefer("ZCOPY_THRESH", "1");
  }
  return config.start(network.job.ranks);
}

Mapping::Mapping(ucp_context_h context, std::span<std::byte> memory) : context_{context} {
  ucp_mem_map_params_t params{};
  params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
  params.address = memory.data();
  params.length = memory.size();
  if (const ucs_status_t status = ucp_mem_map(context, &params, &handle_); status != UCS_OK) {
    check(status, text("register ", memory.size(), " bytes (is `ulimit -l` large enough?)"));
  }
}

Mapping::~Mapping() {
  if (const ucs_status_t status = ucp_mem_unmap(context_, handle_); status != UCS_OK) {
    warn(text("UCX could not release registered memory: ", ucs_status_string(status)));
  }
}

Bytes Mapping::packed_key() const {
  void* packed = nullptr;
  std::size_t size = 0;
  check(ucp_rkey_pack(context_, handle_, &packed, &size), "pack a key");
  const Handle<void*, ucp_rkey_buffer_release> owner{packed};
  const auto* const first = static_cast<const std::byte*>(packed);
  return {first, first + size};
}

} // namespace farside::transport::ucx
