#include "transport/ucx/link.hpp"

#include "transport/descriptors.hpp"
#include "transport/ucx/handles.hpp"

#include <utility>

namespace farside::transport::ucx {

Link::Link(ucp_worker_h worker, ByteSpan address, bool& failed)
    : worker_{worker}, address_{address}, failed_{failed} {
  main_ = open(UCP_ERR_HANDLING_MODE_PEER);
}

ucp_ep_h Link::for_atomics() {
  if (atomics_ == nullptr) {
    atomics_ = open(UCP_ERR_HANDLING_MODE_NONE);
  }
  return atomics_;
}

ucp_ep_h Link::open(ucp_err_handling_mode_t mode) {
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.address = reinterpret_cast<const ucp_address_t*>(address_.data());
  params.err_mode = mode;
  // In either mode: some transports abort the process on a failure that has no handler.
  params.err_handler.cb = [](void* link, ucp_ep_h, ucs_status_t status) noexcept {
    static_cast<Link*>(link)->fail(status);
  };
  params.err_handler.arg = this;
  ucp_ep_h endpoint = nullptr;
  if (const ucs_status_t status = ucp_ep_create(worker_, &params, &endpoint); status != UCS_OK) {
    check(status, lacks_descriptors() ? "connect with no free descriptor (see ulimit -n)"
                                      : "reach another rank (does FARSIDE_INTERFACE or "
                                        "UCX_NET_DEVICES name a network of both?)");
  }
  return endpoint;
}

bool Link::has_room(Lane lane) const noexcept {
  if (failure_ != UCS_OK) {
    return !may_redial_;
  }
  return lane == Lane::main ? in_flight_ < max_in_flight
                            : gate_.in_flight < AtomicGate::max_in_flight;
}

void Link::fail(ucs_status_t status) noexcept {
  if (failure_ == UCS_OK) {
    failure_ = status;
    failed_ = true;
    // A quick failure is a refusal, and so no outage.
    may_redial_ = !is_committed_ && in_flight_ != 0 &&
                  std::chrono::steady_clock::now() - dialled_ > std::chrono::seconds{1};
  }
}

void Link::redial() noexcept {
  may_redial_ = false;
  try {
    main_ = open(UCP_ERR_HANDLING_MODE_PEER);
    failure_ = UCS_OK;
    dialled_ = std::chrono::steady_clock::now();
  } catch (const std::exception&) {
    commit();
  }
}

void Link::close() noexcept {
  if (!is_open()) {
    return;
  }
  fail(UCS_ERR_CANCELED);
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  ucs_status_ptr_t request = ucp_ep_close_nbx(std::exchange(main_, nullptr), &params);
  if (UCS_PTR_IS_PTR(request)) {
    ucp_request_free(request);
  } else if (UCS_PTR_IS_ERR(request)) {
    warn(text("UCX could not close an endpoint: ", ucs_status_string(UCS_PTR_STATUS(request))));
  }
}

} // namespace farside::transport::ucx
