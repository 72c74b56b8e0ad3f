// The module's entry points.

#include "transport/backend.hpp"
#include "transport/offload.hpp"
#include "transport/ucx/channel.hpp"
#include "transport/ucx/context.hpp"
#include "transport/ucx/key.hpp"

namespace farside::transport::ucx {
namespace {

/// Bounds what one write holds up, and what it registers for that one use.
constexpr std::size_t max_transfer = std::size_t{16} << 20;
/// From here a NIC's own transfer repays its registration and its flush. Over tcp UCX emulates it
/// with messages. Its writes are then no faster than batches, and nothing checks them.
constexpr std::size_t rdma_threshold = std::size_t{8} << 10;
/// Its reads take one request where batches take one for each message, and leave piece by piece.
constexpr std::size_t emulated_read_threshold = std::size_t{64} << 10;

Traits traits_of(ucp_context_h context, const Settings& settings) {
  Traits traits;
  traits.name = "ucx";
  traits.max_message = max_message;
  traits.max_transfer = max_transfer;
  traits.native_read_threshold = emulated_read_threshold;
  traits.details = text("UCX ", ucp_get_version_string());
  // Never atomics unless the user says so: UCX aborts the process if a peer dies while one waits
  // in its queue, and emulates them all on a card that lacks any.
  Offload found = Offload::none;
  for (const Resource& resource : resources_of(context)) {
    found = resource.serves_transfers() ? Offload::transfers : found;
    traits.atomics_if_declared |= settings.offload == Offload::automatic &&
                                  resource.serves_transfers() &&
                                  resource.transport.ends_with("mlx5");
    traits.details += text(", ", resource.transport, "/", resource.device);
    if (resource.is_rdma()) {
      traits.medium = found == Offload::transfers ? Medium::card : Medium::makeshift;
      traits.native_threshold = rdma_threshold;
    } else if (resource.is_tcp() && (traits.interface.empty() || traits.interface == "lo")) {
      traits.interface = resource.device;
    }
  }
  settle_offload(traits, settings.offload, found, true);
  return traits;
}

class MappedRegistration final : public Registration {
public:
  MappedRegistration(ucp_context_h context, std::span<std::byte> memory)
      : base_{memory.data()}, mapping_{context, memory} {}
  [[nodiscard]] Bytes key() const override { return make_key(base_, mapping_.packed_key()); }

private:
  const std::byte* base_;
  Mapping mapping_;
};

class UcxBackend final : public Backend {
public:
  explicit UcxBackend(const NetworkConfig& config)
      : context_{open_context(config)}, traits_{traits_of(context_.get(), config.settings)} {}

  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }
  std::unique_ptr<Channel> open_channel() override { return open_worker(context_.get()); }
  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) override {
    return std::make_unique<MappedRegistration>(context_.get(), memory);
  }
  [[nodiscard]] std::size_t atomic_limit(AtomicKind kind) const override {
    return atomic_opcode(kind) ? 1 : 0;
  }

private:
  ContextHandle context_;
  Traits traits_;
};

std::unique_ptr<Backend> open(const NetworkConfig& config) {
  return std::make_unique<UcxBackend>(config);
}

BackendInfo probe(const NetworkConfig& config) {
  BackendInfo info{"ucx", ucp_get_version_string(), "", {}};
  try {
    for (const Resource& resource : survey()) {
      info.providers.push_back({resource.transport, resource.device,
                                resource.is_network() ? "" : "it does not reach other hosts"});
    }
    open(config)->open_channel();
  } catch (const Error& error) {
    info.problem = error.what();
  }
  return info;
}

} // namespace
} // namespace farside::transport::ucx

extern "C" FARSIDE_API const farside::transport::Module farside_module{
    FARSIDE_VERSION_STRING, farside::transport::ucx::open, farside::transport::ucx::probe};
