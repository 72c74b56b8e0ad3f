#include "transport/ucx/operation.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace farside::transport::ucx {
namespace {

void count_down(Operation& operation, ucs_status_t status) noexcept {
  if (operation.status == UCS_OK) {
    operation.status = status;
  }
  if (--operation.requests == 0) {
    operation.owner->complete(operation);
  }
}

void on_completion(void* request, ucs_status_t status, void* operation) noexcept {
  ucp_request_free(request);
  count_down(*static_cast<Operation*>(operation), status);
}

void end_flush(Operation& newest, ucs_status_t status) noexcept {
  --newest.link->flushes().in_flight;
  for (Operation* write = &newest; write != nullptr; write = write->flushed_with) {
    count_down(*write, status);
  }
}

void start_flush(Link& link) noexcept {
  Operation& newest = *std::exchange(link.flushes().waiting, nullptr);
  ++link.flushes().in_flight;
  if (link.failure() != UCS_OK) {
    end_flush(newest, link.failure());
    return;
  }
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  params.cb.send = [](void* request, ucs_status_t status, void* write) noexcept {
    ucp_request_free(request);
    end_flush(*static_cast<Operation*>(write), status);
  };
  params.user_data = &newest;
  if (ucs_status_ptr_t request = ucp_ep_flush_nbx(link.main(), &params); !UCS_PTR_IS_PTR(request)) {
    end_flush(newest, UCS_PTR_RAW_STATUS(request));
  }
}

void hand_over_result(const Operation& operation) noexcept {
  if (!operation.result.empty()) {
    std::memcpy(operation.result.data(), &operation.reply, operation.result.size());
  }
}

} // namespace

ucp_request_param_t Operation::request_params() noexcept {
  ucp_request_param_t params{};
  params.op_attr_mask =
      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  params.cb.send = on_completion;
  params.user_data = this;
  params.memory_type = UCS_MEMORY_TYPE_HOST;
  return params;
}

void Operation::track(ucs_status_ptr_t request) noexcept {
  if (UCS_PTR_IS_PTR(request)) {
    ++requests;
  } else if (status == UCS_OK) {
    status = UCS_PTR_RAW_STATUS(request);
  }
}

Operation& Operations::begin(Link& link, Lane lane, Waiter& waiter) {
  Operation& operation =
      first_free_ != nullptr ? *std::exchange(first_free_, first_free_->next) : all_.emplace_back();
  operation = {};
  operation.owner = this;
  operation.link = &link;
  operation.lane = lane;
  operation.waiter = &waiter;
  operation.requests = 1; // held until `end`, in case one request completes as the next is made
  ++link.in_flight(lane);
  return operation;
}

Post Operations::end(Operation& operation) noexcept {
  if (--operation.requests > 0) {
    return Post::posted;
  }
  if (operation.status != UCS_OK) {
    complete(operation);
    return Post::posted;
  }
  hand_over_result(operation);
  recycle(operation);
  return Post::done;
}

void Operations::await_flush(Operation& write) noexcept {
  Link::Flushes& flushes = write.link->flushes();
  ++write.requests;
  write.flushed_with = std::exchange(flushes.waiting, &write);
  if (write.flushed_with != nullptr) {
    return;
  }
  if (flushes.in_flight == 0) {
    start_flush(*write.link);
  } else {
    unflushed_.push_back(write.link);
  }
}

void Operations::flush_writes() noexcept {
  for (Link* const link : unflushed_) {
    start_flush(*link);
  }
  unflushed_.clear();
}

void Operations::complete(Operation& operation) noexcept {
  *std::exchange(completed_end_, &operation.next) = &operation;
}

bool Operations::report() noexcept {
  if (!has_completed()) {
    return false;
  }
  completed_end_ = &first_completed_;
  for (Operation* next = std::exchange(first_completed_, nullptr); next != nullptr;) {
    Operation& operation = *std::exchange(next, next->next);
    if (operation.status != UCS_OK && operation.link->may_redial()) [[unlikely]] {
      operation.next = nullptr;
      operation.is_held = true;
      continue;
    }
    if (operation.waiter != nullptr && operation.status == UCS_OK) {
      hand_over_result(operation);
      operation.waiter->finished(nullptr);
    } else if (operation.waiter != nullptr) {
      operation.waiter->finished(ucs_status_string(operation.link->cause_of(operation.status)));
    }
    recycle(operation);
  }
  return true;
}

void Operations::give_up_atomics(const Link& link) noexcept {
  for (Operation& operation : all_) {
    if (operation.link == &link && operation.lane == Lane::atomics && operation.waiter != nullptr) {
      std::exchange(operation.waiter, nullptr)->finished(ucs_status_string(link.failure()));
    }
  }
}

bool Operations::holds_all_of(const Link& link) const noexcept {
  return std::all_of(all_.begin(), all_.end(), [&](const Operation& operation) {
    return operation.link != &link || operation.is_held;
  });
}

bool Operations::use_callers_memory() const noexcept {
  return std::any_of(all_.begin(), all_.end(), [](const Operation& operation) {
    return operation.requests > 0 && operation.lane == Lane::main;
  });
}

void Operations::recycle(Operation& operation) noexcept {
  operation.link->commit();
  operation.copy = Bytes{};
  --std::exchange(operation.link, nullptr)->in_flight(operation.lane);
  operation.next = std::exchange(first_free_, &operation);
}

} // namespace farside::transport::ucx
