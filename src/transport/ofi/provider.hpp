#pragma once

#include "transport/device_choice.hpp"
#include "transport/ofi/families.hpp"
#include "transport/ofi/handle.hpp"

#include <cstddef>
#include <string>

namespace farside::transport::ofi {

/// How a thread may sleep until the provider needs polling.
enum class Sleep {
  never,      ///< nothing wakes it
  try_wait,   ///< fi_trywait, then the completion queue's descriptor
  wait_set,   ///< before 2.0, only a wait set clears the descriptor of the net or tcp provider
  socket_set, ///< see socket_set.hpp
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
  [[nodiscard]] Device description() const;
  [[nodiscard]] bool is(std::string_view core) const noexcept {
    return core_of(info_->fabric_attr->prov_name) == core;
  }

  /// Why farside does not use it; empty if it does.
  [[nodiscard]] std::string problem() const;
  /// 0 for hardware. Providers that run over kernel sockets follow, the fastest first.
  [[nodiscard]] std::size_t software_rank() const;
  [[nodiscard]] bool is_hardware() const { return software_rank() == 0; }
  [[nodiscard]] bool is_rxm() const { return name().ends_with(";ofi_rxm"); }
  [[nodiscard]] Medium medium() const;
  /// The first way to try.
  [[nodiscard]] Sleep sleep() const;
  /// Whether its descriptor also tells of a new connection, a peer's native access or a retry, as
  /// far as those need a poll.
  [[nodiscard]] bool announces_all_work() const;
  [[nodiscard]] bool has_automatic_progress() const noexcept {
    return info_->domain_attr->data_progress == FI_PROGRESS_AUTO;
  }
  /// How many operations the back end plans to have in flight.
  [[nodiscard]] std::size_t transmit_depth() const;
  /// 0 leaves it to the provider.
  [[nodiscard]] std::size_t completion_depth() const;
  /// The most bytes that a write takes from any memory with FI_INJECT, and still completes.
  [[nodiscard]] std::size_t inject_limit() const;

  [[nodiscard]] bool has_rma() const noexcept { return (info_->caps & FI_RMA) != 0; }
  [[nodiscard]] bool has_atomics() const noexcept { return (info_->caps & FI_ATOMIC) != 0; }
  /// Its addresses can name one receive context of a scalable endpoint.
  [[nodiscard]] bool is_scalable() const noexcept { return scalable_; }
  void use_scalable_endpoints() noexcept { scalable_ = true; }

  [[nodiscard]] bool virtual_addresses() const noexcept { return mode(FI_MR_VIRT_ADDR | basic); }
  [[nodiscard]] bool chooses_keys() const noexcept { return mode(FI_MR_PROV_KEY | basic); }
  [[nodiscard]] bool registers_local_memory() const noexcept { return mode(FI_MR_LOCAL); }
  /// cxi takes any memory, but maps it for each use unless it comes registered.
  [[nodiscard]] bool wants_registered_blocks() const noexcept {
    return registers_local_memory() || is("cxi");
  }
  [[nodiscard]] bool binds_regions() const noexcept { return mode(FI_MR_ENDPOINT); }

  /// FI_MR_BASIC, whose name libfabric 2 warns of: virtual addresses and the provider's keys.
  static constexpr int basic = 1;

private:
  [[nodiscard]] bool mode(int bits) const noexcept {
    return (info_->domain_attr->mr_mode & bits) != 0;
  }
  /// Long queues cost these much memory. Others size their cards' event queues by them.
  [[nodiscard]] bool has_short_queues() const { return is_rxm() || !is_hardware(); }

  Info info_;
  std::string interface_;
  bool scalable_ = false;
};

} // namespace farside::transport::ofi
