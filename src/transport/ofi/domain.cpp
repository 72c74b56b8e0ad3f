#include "transport/ofi/domain.hpp"

#include "core/os/random.hpp"
#include "transport/ofi/socket_set.hpp"

#include <optional>

namespace farside::transport::ofi {
namespace {

/// The key is all that guards a region, and a random one does not come back after a detach.
std::uint64_t random_key(std::size_t bytes) {
  // Without the top bit, so that it is never FI_KEY_NOTAVAIL.
  return random_word() >> (bytes == 0 || bytes >= 8 ? 1 : 64 - 8 * bytes);
}

} // namespace

Domain::Domain(const Provider& provider, fid_fabric& fabric, std::size_t ranks)
    : provider_{provider}, fabric_{fabric} {
  std::optional<SocketSetFinder> finder;
  if (provider.sleep() == Sleep::socket_set) {
    finder.emplace();
  }
  domain_ = make_handle<fid_domain>("fi_domain", [&](fid_domain** out) {
    return fi_domain(&fabric, &provider.info(), out, nullptr);
  });
  socket_set_ = finder ? finder->find() : -1;
  fi_av_attr attributes{};
  attributes.count = ranks > 256 ? ranks : 0; // a first size; the providers' own suit small jobs
  attributes.type = provider.info().domain_attr->av_type;
  attributes.rx_ctx_bits = provider.is_scalable() ? context_bits : 0;
  addresses_ = make_handle<fid_av>(
      "fi_av_open", [&](fid_av** out) { return fi_av_open(get(), &attributes, out, nullptr); });
}

fi_addr_t Domain::resolve(ByteSpan name, std::uint8_t context) {
  std::string key{reinterpret_cast<const char*>(name.data()), name.size()};
  const std::lock_guard lock{mutex_};
  auto entry = resolved_.find(key);
  if (entry == resolved_.end()) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    const int inserted = fi_av_insert(addresses(), key.c_str(), 1, &address, 0, nullptr);
    check(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
    entry = resolved_.emplace(std::move(key), address).first;
  }
  return provider_.is_scalable() ? fi_rx_addr(entry->second, context, context_bits) : entry->second;
}

int Domain::try_register(ByteSpan memory, std::uint64_t access, fid_ep& endpoint,
                         Region& region) const {
  constexpr int key_attempts = 64;
  const std::size_t key_bytes = provider_.info().domain_attr->mr_key_size;
  fid_mr* opened = nullptr;
  int result = -FI_ENOKEY; // the key is taken
  for (int attempt = 0; result == -FI_ENOKEY && attempt < key_attempts; ++attempt) {
    const std::uint64_t key = provider_.chooses_keys() ? 0 : random_key(key_bytes);
    result = fi_mr_reg(get(), memory.data(), memory.size(), access, 0, key, 0, &opened, nullptr);
  }
  if (result != 0) {
    return result;
  }
  Region made{opened, Close{"fi_mr_reg"}};
  if (provider_.binds_regions()) {
    check(fi_mr_bind(opened, &endpoint.fid, 0), "fi_mr_bind");
    check(fi_mr_enable(opened), "fi_mr_enable");
  }
  region = std::move(made);
  return 0;
}

Region Domain::register_memory(ByteSpan memory, std::uint64_t access, fid_ep& endpoint) const {
  Region region;
  if (const int result = try_register(memory, access, endpoint, region); result != 0) {
    fail(ErrorCode::transport, provider_.name(), " cannot register ", memory.size(),
         " bytes: ", cause_of(result),
         result == -FI_ENOMEM ? "; raise the limit on locked memory (ulimit -l)" : "");
  }
  return region;
}

} // namespace farside::transport::ofi
