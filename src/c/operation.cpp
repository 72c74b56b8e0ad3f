#include <farside/c/operation.h>

#include "c/handles.hpp"

using namespace farside;
using namespace farside::c;

namespace {

static_assert(FARSIDE_ACTION_COMPARE_SWAP == static_cast<int>(Action::compare_swap));
static_assert(FARSIDE_COMPLETION_LOCAL == static_cast<int>(Completion::local));
static_assert(FARSIDE_SIGNAL_SET == static_cast<int>(SignalOp::set));
static_assert(FARSIDE_COPIED_SOURCE_BYTES == copied_source_bytes);

// A farside_request is the storage of a Request, which is one pointer that is null when empty. So
// C allocates nothing, and its arrays are arrays of Request.
static_assert(sizeof(farside_request) == sizeof(Request) && std::is_standard_layout_v<Request>);

Request& request_of(farside_request* request) {
  return *reinterpret_cast<Request*>(required(request, "request"));
}

std::span<Request> requests_of(farside_request* requests, std::size_t count) {
  return array(reinterpret_cast<Request*>(requests), count, "requests");
}

Signal signal_of(farside_signal_update signal) {
  return {signal.slot, signal.value, enumerator<SignalOp::set>(signal.op, "farside_signal_op")};
}

const Layout* layout_of(const farside_layout* handle) noexcept {
  return handle != nullptr ? &handle->layout : nullptr;
}

Operation operation_of(const farside_operation* given) {
  const farside_operation c = read_struct(given, "operation");
  Operation operation{.action = enumerator<Action::compare_swap>(c.action, "farside_action"),
                      .target = convert(c.target),
                      .bytes = c.bytes,
                      .source = c.source,
                      .result = c.result,
                      .expected = c.expected,
                      .source_layout = layout_of(c.source_layout),
                      .target_layout = layout_of(c.target_layout),
                      .result_layout = layout_of(c.result_layout)};
  if (operation.action != Action::put && operation.action != Action::get) {
    operation.type = convert(c.type);
    operation.op = operation.action != Action::compare_swap ? convert(c.op) : operation.op;
  }
  if (c.signal != nullptr) {
    operation.signal = signal_of(*c.signal);
  }
  return operation;
}

Operation put_of(const void* source, std::size_t bytes, farside_address to) noexcept {
  return {.action = Action::put, .target = convert(to), .bytes = bytes, .source = source};
}

} // namespace

farside_status farside_put(const farside_window* window, const void* source, size_t bytes,
                           farside_address to) {
  return guarded([&] { view_of(window).put(source, bytes, convert(to)); });
}

farside_status farside_get(const farside_window* window, void* result, size_t bytes,
                           farside_address from) {
  return guarded([&] { view_of(window).get(result, bytes, convert(from)); });
}

farside_status farside_accumulate(const farside_window* window, farside_op op,
                                  farside_element_type type, const void* source, size_t count,
                                  farside_address to) {
  return guarded(
      [&] { view_of(window).accumulate(convert(op), convert(type), source, count, convert(to)); });
}

farside_status farside_get_accumulate(const farside_window* window, farside_op op,
                                      farside_element_type type, const void* source, void* result,
                                      size_t count, farside_address at) {
  return guarded([&] {
    view_of(window).get_accumulate(convert(op), convert(type), source, result, count, convert(at));
  });
}

farside_status farside_fetch(const farside_window* window, farside_op op, farside_element_type type,
                             const void* value, void* result, farside_address at) {
  const farside_status status = farside_get_accumulate(window, op, type, value, result, 1, at);
  return status != FARSIDE_OK ? status : farside_flush_local(window, at.rank);
}

farside_status farside_compare_swap(const farside_window* window, farside_element_type type,
                                    const void* expected, const void* desired, void* result,
                                    farside_address at) {
  return guarded([&] {
    view_of(window).start_compare_swap(convert(type), expected, desired, result, convert(at));
    window->view.flush_local(at.rank);
  });
}

farside_status farside_put_signal(const farside_window* window, const void* source, size_t bytes,
                                  farside_address to, farside_signal_update signal) {
  return guarded([&] {
    Operation operation = put_of(source, bytes, to);
    operation.signal = signal_of(signal);
    view_of(window).issue(operation);
  });
}

farside_status farside_signal(const farside_window* window, int rank,
                              farside_signal_update signal) {
  return guarded([&] { view_of(window).signal(rank, signal_of(signal)); });
}

farside_status farside_put_signal_at(const farside_window* window, const void* source, size_t bytes,
                                     farside_address to, uint64_t signal_offset, uint64_t value,
                                     farside_signal_op op) {
  return guarded([&] {
    Operation operation = put_of(source, bytes, to);
    operation.signal.emplace(signal_of({0, value, op})).offset = signal_offset;
    view_of(window).issue(operation);
  });
}

farside_status farside_order_writes(const farside_window* window) {
  return guarded([&] { view_of(window).order_writes(); });
}

farside_status farside_send(const farside_window* window) {
  return guarded([&] { view_of(window).send(); });
}

farside_status farside_order(const farside_window* window, int rank) {
  return guarded([&] { view_of(window).order(rank); });
}

farside_status farside_flush(const farside_window* window, int rank) {
  return guarded([&] { view_of(window).flush(rank); });
}

farside_status farside_flush_all(const farside_window* window) {
  return guarded([&] { view_of(window).flush(); });
}

farside_status farside_flush_local(const farside_window* window, int rank) {
  return guarded([&] { view_of(window).flush_local(rank); });
}

farside_status farside_flush_local_all(const farside_window* window) {
  return guarded([&] { view_of(window).flush_local(); });
}

farside_status farside_issue(const farside_window* window, const farside_operation* operation) {
  return guarded([&] { view_of(window).issue(operation_of(operation)); });
}

farside_status farside_issue_async(const farside_window* window, const farside_operation* operation,
                                   farside_completion completion, farside_request* request) {
  return start_request(request, [&] {
    return view_of(window).issue_async(
        operation_of(operation), enumerator<Completion::local>(completion, "farside_completion"));
  });
}

farside_status farside_put_async(const farside_window* window, const void* source, size_t bytes,
                                 farside_address to, farside_request* request) {
  return start_request(request,
                       [&] { return view_of(window).issue_async(put_of(source, bytes, to)); });
}

farside_status farside_get_async(const farside_window* window, void* result, size_t bytes,
                                 farside_address from, farside_request* request) {
  return start_request(request, [&] {
    return view_of(window).issue_async(
        {.action = Action::get, .target = convert(from), .bytes = bytes, .result = result});
  });
}

farside_status farside_request_test(farside_request* request, bool* done) {
  return deliver(done, "done", [&] { return request_of(request).test(); });
}

farside_status farside_request_wait(farside_request* request) {
  return guarded([&] { request_of(request).wait(); });
}

void farside_request_release(farside_request* request) {
  if (request != nullptr) {
    request_of(request) = {};
  }
}

farside_status farside_request_restart(farside_request* request) {
  return guarded([&] { request_of(request).restart(); });
}

farside_status farside_request_then(farside_request* request,
                                    void (*callback)(farside_request*, void*), void* argument) {
  return guarded([&] {
    required(callback, "callback");
    // Emptied first, since the callback may store another request in the same place. Two pointers
    // fit inside a std::function, so this allocates nothing.
    std::exchange(request_of(request), {}).then([callback, argument](Request done) {
      callback(reinterpret_cast<farside_request*>(&done), argument);
    });
  });
}

farside_status farside_request_wait_all(farside_request* requests, size_t count) {
  return guarded([&] { wait_all(requests_of(requests, count)); });
}

farside_status farside_request_wait_any(farside_request* requests, size_t count, size_t* index) {
  return deliver(index, "index", [&] { return wait_any(requests_of(requests, count)); });
}
