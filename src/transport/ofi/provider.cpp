#include "transport/ofi/provider.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace farside::transport::ofi {
namespace {

constexpr std::size_t least_message = 4096;
/// More would only cost memory: the engine bounds what is in flight.
constexpr std::size_t queue_depth = 256;

bool same_host(const sockaddr& a, const sockaddr& b) {
  if (a.sa_family != b.sa_family) {
    return false;
  }
  if (a.sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in&>(a).sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in&>(b).sin_addr.s_addr;
  }
  return a.sa_family == AF_INET6 &&
         std::memcmp(&reinterpret_cast<const sockaddr_in6&>(a).sin6_addr,
                     &reinterpret_cast<const sockaddr_in6&>(b).sin6_addr, sizeof(in6_addr)) == 0;
}

std::string interface_of(const fi_info& info) {
  const bool is_ip = info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
                     info.addr_format == FI_SOCKADDR_IN6;
  ifaddrs* first = nullptr;
  if (!is_ip || info.src_addr == nullptr || getifaddrs(&first) != 0) {
    return {};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr &&
        same_host(*entry->ifa_addr, *static_cast<const sockaddr*>(info.src_addr))) {
      return entry->ifa_name;
    }
  }
  return {};
}

} // namespace

Provider::Provider(const fi_info& info) : info_{copy_of(&info)}, interface_{interface_of(info)} {
  // Each post names its own completion level. As a default, delivery completion would make
  // ofi_rxm ask for an acknowledgement of every message.
  info_->tx_attr->op_flags = 0;
  // Over sockets, what is sent to a silent peer keeps its place in the queue for good. Places cost
  // nothing there until they are used.
  if (is_hardware()) {
    info_->tx_attr->size = transmit_depth();
  }
  if (has_short_queues()) {
    info_->rx_attr->size = std::min(info_->rx_attr->size, queue_depth);
  }
}

std::size_t Provider::transmit_depth() const {
  return has_short_queues() ? std::min(info_->tx_attr->size, queue_depth) : info_->tx_attr->size;
}

std::size_t Provider::completion_depth() const {
  // cxi's also has to hold the events of messages that no receive is waiting for.
  return is("cxi") ? 0 : transmit_depth() + info_->rx_attr->size;
}

std::size_t Provider::inject_limit() const {
  // efa's inject_size is that of messages, and its writes may have none.
  return wants_registered_blocks() && !is("efa") ? info_->tx_attr->inject_size : 0;
}

Device Provider::description() const {
  Device described{{device(), interface_}, {}, {}};
  const fid_nic* const nic = info_->nic;
  if (nic != nullptr && nic->device_attr != nullptr && nic->device_attr->name != nullptr) {
    described.names.emplace_back(nic->device_attr->name);
  }
  if (nic != nullptr && nic->bus_attr != nullptr && nic->bus_attr->bus_type == FI_BUS_PCI) {
    const fi_pci_attr& pci = nic->bus_attr->attr.pci;
    described.pci =
        bootstrap::pci_address(pci.domain_id, pci.bus_id, pci.device_id, pci.function_id);
  }
  // A fabric's name holds its subnet. RoCE's and InfiniBand's default one are the same.
  if (is_hardware() && nic != nullptr && nic->link_attr != nullptr) {
    const char* const kind = nic->link_attr->network_type;
    described.network = text(info_->fabric_attr->name, " ", kind != nullptr ? kind : "", " ",
                             nic->link_attr->speed);
  }
  return described;
}

std::string Provider::problem() const {
  const std::string provider = name();
  if (provider == "shm" || provider == "sm2") {
    return "it reaches only this host, where farside has shared memory of its own";
  }
  if (provider.ends_with("ofi_rxd")) {
    return "ofi_rxd emulates reliability over datagrams, too slowly";
  }
  if (provider.ends_with("ofi_mrail") || provider.ends_with("lnx")) {
    return "it combines other providers; name one of those";
  }
  if (info_->ep_attr->max_msg_size < least_message) {
    return text("its messages hold ", info_->ep_attr->max_msg_size, " bytes, and farside needs ",
                least_message);
  }
  return {};
}

std::size_t Provider::software_rank() const {
  constexpr std::array<std::string_view, 5> software{"net", "tcp", "tcp;ofi_rxm", "net;ofi_rxm",
                                                     "sockets"};
  const std::string provider = name();
  if (const auto* const at = std::find(software.begin(), software.end(), provider);
      at != software.end()) {
    return 1 + static_cast<std::size_t>(at - software.begin());
  }
  // Without an RDMA card psm3 falls back on sockets, and says so in its fabric's name.
  const std::string_view fabric = info_->fabric_attr->name;
  const bool on_sockets = fabric.starts_with("TCP") || fabric.starts_with("UDP");
  return provider == "psm3" && on_sockets ? 1 + software.size() : 0;
}

Medium Provider::medium() const {
  return !is_hardware() ? Medium::sockets : is("psm3") ? Medium::makeshift : Medium::card;
}

Sleep Provider::sleep() const {
  if (is_rxm()) {
    return Sleep::try_wait;
  }
  if (is("net") || is("tcp")) {
    return FI_MAJOR(fi_version()) < 2 ? Sleep::wait_set : Sleep::try_wait;
  }
  if (is("sockets") && !has_automatic_progress()) {
    return Sleep::socket_set;
  }
  // These hand out a descriptor, but only a thread that polls ever signals it.
  return is("psm2") || is("psm3") || is("opx") ? Sleep::never : Sleep::try_wait;
}

bool Provider::announces_all_work() const {
  return is_rxm() || is("net") || is("tcp") || is("cxi") || has_automatic_progress();
}

} // namespace farside::transport::ofi
