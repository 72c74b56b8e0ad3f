#include <farside/c/list.h>

#include "c/handles.hpp"

#include <farside/global_ptr.hpp>

struct farside_prepared_list {
  farside::RawPreparedList list;
};

using namespace farside;
using namespace farside::c;

namespace {

// The library reads these as bytes, so C's arrays need no conversion.
static_assert(sizeof(farside_address) == sizeof(Address) &&
              offsetof(farside_address, offset) == offsetof(Address, offset) &&
              sizeof(farside_global_ptr) == sizeof(GlobalPtr<std::byte>));

LocationList list_of(const farside_list& list) {
  if (list.prepared != nullptr) {
    return list.prepared->list;
  }
  if (list.pointers != nullptr) {
    return std::span{reinterpret_cast<const GlobalPtr<std::byte>*>(list.pointers), list.count};
  }
  return array(reinterpret_cast<const Address*>(list.addresses), list.count, "addresses");
}

/// The general form of a shorter call.
farside_list_operation whole(farside_action action, farside_list targets, const void* source,
                             void* result) noexcept {
  farside_list_operation operation{};
  operation.action = action;
  operation.targets = targets;
  operation.source = source;
  operation.result = result;
  return operation;
}

ListOperation list_operation_of(const farside_list_operation& c) {
  ListOperation operation{.action = enumerator<Action::compare_swap>(c.action, "farside_action"),
                          .targets = list_of(c.targets),
                          .element_bytes = c.element_bytes,
                          .one_operand = c.one_operand};
  if (operation.action != Action::put && operation.action != Action::get) {
    operation.type = convert(c.type);
    operation.op = operation.action != Action::compare_swap ? convert(c.op) : operation.op;
    operation.element_bytes = size_of(operation.type);
  }
  const std::size_t all = bytes_in(operation.targets.size(), operation.element_bytes);
  const std::size_t operands = c.one_operand ? operation.element_bytes : all;
  operation.source = readable(c.source, operands);
  operation.expected = readable(c.expected, operands);
  operation.result = writable(c.result, all);
  return operation;
}

farside_status copy_list(const farside_window* window, farside_list_operation operation,
                         std::size_t element_bytes) noexcept {
  operation.element_bytes = element_bytes;
  return guarded([&] { view_of(window).issue_list(list_operation_of(operation)); });
}

farside_status update_list(const farside_window* window, farside_list_operation operation,
                           farside_op op, farside_element_type type) noexcept {
  operation.op = op;
  operation.type = type;
  return copy_list(window, operation, 0);
}

} // namespace

farside_status farside_list_prepare(const farside_window* window, farside_list list,
                                    size_t element_bytes, farside_prepared_list** prepared) {
  return deliver_handle(prepared, "prepared",
                        [&] { return view_of(window).prepare_list(list_of(list), element_bytes); });
}

void farside_prepared_list_release(farside_prepared_list* prepared) { delete prepared; }

farside_status farside_put_list(const farside_window* window, const void* values,
                                size_t element_bytes, farside_list to) {
  return copy_list(window, whole(FARSIDE_ACTION_PUT, to, values, nullptr), element_bytes);
}

farside_status farside_get_list(const farside_window* window, void* results, size_t element_bytes,
                                farside_list from) {
  return copy_list(window, whole(FARSIDE_ACTION_GET, from, nullptr, results), element_bytes);
}

farside_status farside_accumulate_list(const farside_window* window, farside_op op,
                                       farside_element_type type, const void* values,
                                       farside_list to) {
  return update_list(window, whole(FARSIDE_ACTION_ACCUMULATE, to, values, nullptr), op, type);
}

farside_status farside_get_accumulate_list(const farside_window* window, farside_op op,
                                           farside_element_type type, const void* values,
                                           void* results, farside_list at) {
  return update_list(window, whole(FARSIDE_ACTION_GET_ACCUMULATE, at, values, results), op, type);
}

farside_status farside_issue_list(const farside_window* window,
                                  const farside_list_operation* operation) {
  return guarded(
      [&] { view_of(window).issue_list(list_operation_of(read_struct(operation, "operation"))); });
}

farside_status farside_issue_list_async(const farside_window* window,
                                        const farside_list_operation* operation,
                                        farside_completion completion, farside_request* request) {
  return start_request(request, [&] {
    return view_of(window).issue_list_async(
        list_operation_of(read_struct(operation, "operation")),
        enumerator<Completion::local>(completion, "farside_completion"));
  });
}
