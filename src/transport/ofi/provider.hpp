#pragma once

#include "transport/ofi/handle.hpp"

#include <cstddef>
#include <string>

namespace farside::transport::ofi {

/// How a thread may sleep until the provider needs polling.
enum class Sleep {
  never,    ///< nothing promises that a peer's connection or native access ends the sleep
  try_wait, ///< fi_trywait, then the completion queue's descriptor
  wait_set, ///< before 2.0, only a wait set clears the descriptor of the net or tcp provider
};

/// One provider on one device: what it offers, and what it demands.
class Provider {
public:
  explicit Provider(const fi_info& info);

  /// Not const, because libfabric's calls do not take it so. They leave it unchanged.
  [[nodiscard]] fi_info& info() const noexcept { return *info_; }
  [[nodiscard]] std::string name() const { return info_->fabric_attr->prov_name; }
  [[nodiscard]] std::string device() const { return info_->domain_attr->name; }
  /// The IP interface that has the provider's address; empty if there is none.
  [[nodiscard]] const std::string& interface() const noexcept { return interface_; }
  /// By the name of the device, of its card or of its IP interface.
  [[nodiscard]] bool is_on(const std::string& nic) const;

  /// Why farside does not use it; empty if it does.
  [[nodiscard]] std::string problem() const;
  /// 0 for hardware. Providers that run over kernel sockets follow, the fastest first.
  [[nodiscard]] std::size_t software_rank() const;
  [[nodiscard]] bool is_hardware() const { return software_rank() == 0; }
  [[nodiscard]] bool is_rxm() const { return name().ends_with(";ofi_rxm"); }
  [[nodiscard]] Sleep sleep() const;
  /// How many operations the back end plans to have in flight.
  [[nodiscard]] std::size_t transmit_depth() const noexcept;

  [[nodiscard]] bool has_rma() const noexcept { return (info_->caps & FI_RMA) != 0; }
  [[nodiscard]] bool has_atomics() const noexcept { return (info_->caps & FI_ATOMIC) != 0; }
  /// Its addresses can name one receive context of a scalable endpoint.
  [[nodiscard]] bool is_scalable() const noexcept { return scalable_; }
  void use_scalable_endpoints() noexcept { scalable_ = true; }

  [[nodiscard]] bool virtual_addresses() const noexcept { return mode(FI_MR_VIRT_ADDR | basic); }
  [[nodiscard]] bool chooses_keys() const noexcept { return mode(FI_MR_PROV_KEY | basic); }
  [[nodiscard]] bool registers_local_memory() const noexcept { return mode(FI_MR_LOCAL); }
  [[nodiscard]] bool binds_regions() const noexcept { return mode(FI_MR_ENDPOINT); }

  /// FI_MR_BASIC, whose name libfabric 2 warns of: virtual addresses and the provider's keys.
  static constexpr int basic = 1;

private:
  [[nodiscard]] bool mode(int bits) const noexcept {
    return (info_->domain_attr->mr_mode & bits) != 0;
  }

  Info info_;
  std::string interface_;
  bool scalable_ = false;
};

} // namespace farside::transport::ofi
