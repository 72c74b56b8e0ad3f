#include "transport/ofi/port.hpp"

#include <rdma/fi_cm.h>

namespace farside::transport::ofi {
namespace {

Bytes name_of(fid_ep& endpoint) {
  Bytes name(FI_NAME_MAX);
  std::size_t size = name.size();
  int result = fi_getname(&endpoint.fid, name.data(), &size);
  name.resize(size);
  if (result == -FI_ETOOSMALL) {
    result = fi_getname(&endpoint.fid, name.data(), &size);
  }
  check(result, "fi_getname");
  return name;
}

void bind(fid_ep* endpoint, fid& object, std::uint64_t flags) {
  check(fi_ep_bind(endpoint, &object, flags), "fi_ep_bind");
}

} // namespace

Handle<fid_ep> open_scalable_endpoint(Domain& domain, std::size_t contexts) {
  const Info info = copy_of(&domain.provider().info());
  info->ep_attr->tx_ctx_cnt = info->ep_attr->rx_ctx_cnt = contexts;
  auto endpoint = make_handle<fid_ep>("fi_scalable_ep", [&](fid_ep** out) {
    return fi_scalable_ep(domain.get(), info.get(), out, nullptr);
  });
  check(fi_scalable_ep_bind(endpoint.get(), &domain.addresses()->fid, 0), "fi_scalable_ep_bind");
  check(fi_enable(endpoint.get()), "fi_enable");
  return endpoint;
}

Port::Port(Domain& domain) : domain_{domain} {
  open_queue();
  transmitter_ = make_handle<fid_ep>("fi_endpoint", [&](fid_ep** out) {
    return fi_endpoint(domain.get(), &domain.provider().info(), out, nullptr);
  });
  bind(transmitter(), domain.addresses()->fid, 0);
  bind(transmitter(), queue_->fid, FI_TRANSMIT | FI_RECV);
  check(fi_enable(transmitter()), "fi_enable");
  name_ = name_of(*transmitter_);
}

Port::Port(Domain& domain, fid_ep& scalable, std::uint8_t context)
    : domain_{domain}, context_{context} {
  open_queue();
  receiver_ = make_handle<fid_ep>("fi_rx_context", [&](fid_ep** out) {
    return fi_rx_context(&scalable, context, nullptr, out, nullptr);
  });
  transmitter_ = make_handle<fid_ep>("fi_tx_context", [&](fid_ep** out) {
    return fi_tx_context(&scalable, context, nullptr, out, nullptr);
  });
  bind(receiver(), queue_->fid, FI_RECV);
  bind(transmitter(), queue_->fid, FI_TRANSMIT);
  check(fi_enable(receiver()), "fi_enable");
  check(fi_enable(transmitter()), "fi_enable");
  name_ = name_of(scalable);
}

void Port::open_queue() {
  const Sleep sleep = domain_.provider().sleep();
  if (sleep == Sleep::try_wait || sleep == Sleep::wait_set) {
    if (try_open_queue(sleep) == 0 && (wait_set_ || can_try_wait())) {
      sleep_ = sleep;
      return;
    }
    queue_.reset();
    wait_set_.reset();
  }
  check(try_open_queue(Sleep::never), "fi_cq_open");
  wait_descriptor_ = domain_.socket_set();
}

int Port::try_wait() const {
  fid* queue = &queue_->fid;
  return fi_trywait(domain_.fabric(), &queue, 1);
}

bool Port::can_try_wait() const {
  const int result = try_wait();
  return result == FI_SUCCESS || result == -FI_EAGAIN;
}

// The calls on wait sets go through the operation tables, because libfabric 2 warns of their
// wrappers at compile time. They run only against libfabric 1.
int Port::try_open_queue(Sleep sleep) {
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.size = domain_.provider().completion_depth();
  attributes.wait_obj = sleep == Sleep::never ? FI_WAIT_NONE : FI_WAIT_FD;
  if (sleep == Sleep::wait_set) {
    fi_wait_attr set_attributes{FI_WAIT_FD, 0};
    fid_fabric* const fabric = domain_.fabric();
    if (const int result = fabric->ops->wait_open(fabric, &set_attributes, &attributes.wait_set)) {
      return result;
    }
    wait_set_ = {attributes.wait_set, Close{"fi_wait_open"}};
    attributes.wait_obj = FI_WAIT_SET;
  }
  fid_cq* queue = nullptr;
  if (const int result = fi_cq_open(domain_.get(), &attributes, &queue, nullptr)) {
    return result;
  }
  queue_ = {queue, Close{"fi_cq_open"}};
  return sleep == Sleep::never ? 0 : fi_control(&queue->fid, FI_GETWAIT, &wait_descriptor_);
}

bool Port::arm() {
  if (wait_set_) {
    return wait_set_->ops->wait(wait_set_.get(), 0) == -FI_ETIMEDOUT;
  }
  return sleep_ != Sleep::try_wait || try_wait() == FI_SUCCESS;
}

bool Port::emulates_rma() const {
  // FI_OPT_EFA_EMULATED_READ and _WRITE. Before 1.18 they are missing, and writes are emulated.
  constexpr int first_efa_option = -(0xefa << 16);
  const auto is_emulated = [this](int option) {
    bool emulated = true;
    std::size_t size = sizeof emulated;
    return fi_getopt(&transmitter()->fid, FI_OPT_ENDPOINT, option, &emulated, &size) != 0 ||
           emulated;
  };
  return domain_.provider().is("efa") &&
         (is_emulated(first_efa_option + 1) || is_emulated(first_efa_option + 2));
}

Bytes Port::address() const { return ByteWriter{}.bytes(name_).value(context_).take(); }

fi_addr_t Port::resolve(ByteSpan address) {
  ByteReader reader{address};
  const ByteSpan name = reader.bytes();
  // libfabric takes no length with a name, and reads as much as its own format has.
  if (name.size() != name_.size() && domain_.provider().info().addr_format != FI_ADDR_STR) {
    fail(ErrorCode::transport, "a peer's address has ", name.size(), " bytes and this rank's has ",
         name_.size(), ", as IPv6 and IPv4 would; choose one network with FARSIDE_INTERFACE");
  }
  return domain_.resolve(name, reader.value<std::uint8_t>());
}

void Port::close() noexcept {
  transmitter_.reset();
  receiver_.reset();
}

} // namespace farside::transport::ofi
