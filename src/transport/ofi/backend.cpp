// The libfabric back end, and the entry of its module.

#include "transport/offload.hpp"
#include "transport/ofi/atomics.hpp"
#include "transport/ofi/cache_monitor.hpp"
#include "transport/ofi/channel.hpp"
#include "transport/ofi/families.hpp"
#include "transport/ofi/selection.hpp"

#include <algorithm>

namespace farside::transport::ofi {
namespace {

constexpr std::size_t kib = 1024;

class OfiRegistration final : public Registration {
public:
  OfiRegistration(Region region, std::uint64_t base) noexcept
      : region_{std::move(region)}, base_{base} {}

  [[nodiscard]] Bytes key() const override {
    return ByteWriter{}.value(RegionKey{fi_mr_key(region_.get()), base_}).take();
  }

private:
  Region region_;
  std::uint64_t base_;
};

Traits traits_of(const Provider& provider) {
  const std::size_t limit = provider.info().ep_attr->max_msg_size;
  Traits traits;
  traits.name = "ofi:" + provider.name();
  traits.medium = provider.medium();
  traits.interface = provider.interface();
  // A message and its header fit one of the kernel's 64 KiB packets, which halves its cost.
  // ofi_rxm sends longer messages in pieces or by rendezvous, and one cut short leaks a region.
  traits.max_message = std::min(limit, (provider.is_rxm() ? 16 : 60) * kib) / 16 * 16;
  if (provider.has_rma()) {
    // An operand is locked in memory while it is registered. Over sockets, short pieces let the
    // target receive one while the next is sent, which halves the time of a megabyte.
    traits.max_transfer = std::min(limit, !provider.is_hardware()             ? 240 * kib
                                          : provider.registers_local_memory() ? 4 * kib * kib
                                                                              : kib * kib * kib);
    // A batch costs two copies. Over sockets, a native transfer costs system calls of its own.
    traits.native_threshold = (provider.is_hardware() ? 4 : 32) * kib;
  }
  traits.details = text(provider.device(), ", ",
                        !provider.has_rma()            ? "two-sided"
                        : provider.virtual_addresses() ? "virtual addresses"
                                                       : "offsets",
                        provider.is_scalable() ? ", scalable endpoint" : "",
                        provider.registers_local_memory() ? ", registered buffers" : "",
                        provider.binds_regions() ? ", regions bound to endpoints" : "");
  return traits;
}

Handle<fid_fabric> open_fabric(const Provider& provider) {
  return make_handle<fid_fabric>("fi_fabric", [&](fid_fabric** out) {
    return fi_fabric(provider.info().fabric_attr, out, nullptr);
  });
}

class OfiBackend final : public Backend {
public:
  OfiBackend(Provider provider, const Settings& settings, Job job)
      : provider_{std::move(provider)}, traits_{traits_of(provider_)}, job_{job},
        fabric_{open_fabric(provider_)}, domain_{provider_, *fabric_, job.ranks} {
    if (provider_.is_scalable()) {
      const fi_domain_attr& limits = *provider_.info().domain_attr;
      contexts_ = std::min({std::max<std::size_t>(settings.contexts, 1), limits.max_ep_tx_ctx,
                            limits.max_ep_rx_ctx, std::size_t{1} << Domain::context_bits});
      scalable_ = open_scalable_endpoint(domain_, contexts_);
    }
    // Opened now, so that a provider that cannot start is known while another can be tried.
    auto port = scalable_ ? next_context() : std::make_unique<Port>(domain_);
    first_endpoint_ = port->transmitter();
    const Abilities has{.rma = provider_.has_rma(),
                        .emulated_rma = port->emulates_rma(),
                        .word_atomics =
                            has_word_atomics([this](AtomicKind kind) { return limit_of(kind); }),
                        .automatic_progress = provider_.has_automatic_progress()};
    settle_offload(traits_, settings.offload, offload_of(provider_.name(), has), has.word_atomics);
    first_ = std::make_unique<OfiChannel>(nullptr, std::move(port), traits_);
  }

  [[nodiscard]] const Traits& traits() const noexcept override { return traits_; }

  std::unique_ptr<Channel> open_channel() override {
    if (first_) {
      return std::move(first_);
    }
    if (next_context_ < contexts_) {
      return std::make_unique<OfiChannel>(nullptr, next_context(), traits_);
    }
    auto domain = std::make_unique<Domain>(provider_, *fabric_, job_.ranks);
    auto port = std::make_unique<Port>(*domain);
    return std::make_unique<OfiChannel>(std::move(domain), std::move(port), traits_);
  }

  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) override {
    const auto base = reinterpret_cast<std::uintptr_t>(memory.data());
    return std::make_unique<OfiRegistration>(
        domain_.register_memory(memory, FI_REMOTE_READ | FI_REMOTE_WRITE, *first_endpoint_),
        provider_.virtual_addresses() ? base : 0);
  }

  [[nodiscard]] std::size_t atomic_limit(AtomicKind kind) const override { return limit_of(kind); }

private:
  [[nodiscard]] std::size_t limit_of(AtomicKind kind) const {
    const std::size_t limit = provider_.has_atomics() ? provider_limit(*domain_.get(), kind) : 0;
    // The source, the comparand and the result share one bounce block.
    return limit == 0 ? 0 : std::min(limit, Operations::small_bytes / 3 / size_of(kind.type));
  }

  std::unique_ptr<Port> next_context() {
    return std::make_unique<Port>(domain_, *scalable_, static_cast<std::uint8_t>(next_context_++));
  }

  // Each is closed before those above it, on which it depends.
  Provider provider_;
  Traits traits_;
  Job job_;
  Handle<fid_fabric> fabric_;
  Domain domain_;
  Handle<fid_ep> scalable_;
  std::unique_ptr<Channel> first_; ///< until it is asked for

  fid_ep* first_endpoint_ = nullptr;
  std::size_t contexts_ = 0; ///< of the scalable endpoint; further channels are ordinary endpoints
  std::size_t next_context_ = 0;
};

std::unique_ptr<Backend> open(const NetworkConfig& config) {
  keep_memory_hooks_out();
  std::string failures;
  for (Provider& provider : select_providers(config)) {
    const std::string place = text(provider.name(), " on ", provider.device());
    try {
      auto backend = std::make_unique<OfiBackend>(std::move(provider), config.settings, config.job);
      if (!failures.empty()) {
        warn(text("using libfabric's ", place, ", because ", failures));
      }
      return backend;
    } catch (const Error& error) {
      failures += text(failures.empty() ? "" : "; ", place, " cannot start: ", error.what());
    }
  }
  fail(ErrorCode::transport, "libfabric's ", failures);
}

BackendInfo probe(const NetworkConfig& config) {
  const std::uint32_t version = fi_version();
  BackendInfo info{"ofi", text(FI_MAJOR(version), ".", FI_MINOR(version)), "",
                   list_providers(config)};
  try {
    open(config);
  } catch (const Error& error) {
    info.problem = error.what();
  }
  return info;
}

} // namespace
} // namespace farside::transport::ofi

extern "C" FARSIDE_API const farside::transport::Module farside_module{
    FARSIDE_VERSION_STRING, farside::transport::ofi::open, farside::transport::ofi::probe};
