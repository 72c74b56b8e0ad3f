#include <farside/c/function.h>

#include "c/handles.hpp"

#include <array>
#include <bit>

using namespace farside;
using namespace farside::c;

namespace {

/// Starts each record. The arguments follow.
struct Head {
  std::uint64_t offset;
  std::uint64_t element_bytes;
  std::uint32_t argument_bytes;
  std::uint32_t result_bytes;
};

void run_function(detail::Frame& frame) {
  // NOLINTNEXTLINE(*-const-cast): it was a function when it was registered
  auto function = reinterpret_cast<farside_function>(const_cast<void*>(frame.context));
  void* const* const state = std::any_cast<void*>(frame.state);
  do {
    const auto head = detail::load_word<Head>(frame.take(sizeof(Head)));
    const std::byte* const arguments = frame.take(head.argument_bytes);
    std::vector<std::byte> result(std::min<std::size_t>(head.result_bytes, longest_call));
    struct Step {
      farside_function function;
      farside_site site;
    } step{function,
           {.state = state != nullptr ? *state : nullptr,
            .segment = frame.segment.data(),
            .segment_bytes = frame.segment.size(),
            .element = head.element_bytes != 0 ? frame.element(head.offset, head.element_bytes, 1)
                                               : nullptr,
            .arguments = arguments,
            .argument_bytes = head.argument_bytes,
            .result = result.data(),
            .result_bytes = result.size(),
            .rank = frame.rank,
            .caller = frame.caller}};
    run_step(
        [](void* it) { return static_cast<Step*>(it)->function(&static_cast<Step*>(it)->site); },
        &step);
    if (frame.receipt != nullptr) {
      frame.reply(result);
    }
  } while (frame.goes_on());
}

template <class Use>
auto with_call(farside_function_id function, farside_address at, std::size_t element_bytes,
               const void* arguments, std::size_t argument_bytes, std::size_t result_bytes,
               Use use) {
  if (result_bytes > longest_call) {
    fail(ErrorCode::limit_exceeded, "a remote function's result has at most ", longest_call,
         " bytes");
  }
  if (function.id == 0) {
    fail(ErrorCode::invalid_argument,
         "the function has not been through farside_function_register");
  }
  const std::uint64_t offset = element_bytes != 0 ? at.offset : 0;
  // The call refuses arguments that are too long for these 32 bits.
  const auto head = std::bit_cast<std::array<std::uint64_t, 3>>(
      Head{offset, element_bytes, static_cast<std::uint32_t>(argument_bytes),
           static_cast<std::uint32_t>(result_bytes)});
  const std::array tails{
      array(static_cast<const std::byte*>(arguments), argument_bytes, "arguments")};
  return use(detail::Call{function.id, {at.rank, offset}, element_bytes, head, tails});
}

} // namespace

farside_status farside_function_register(const char* name, farside_function function,
                                         farside_function_id* id) {
  return deliver(id, "id", [&] {
    return farside_function_id{
        detail::register_function(required(name, "name"), run_function,
                                  reinterpret_cast<void*>(required(function, "function")))};
  });
}

farside_status farside_call(const farside_window* window, farside_function_id function,
                            farside_address at, size_t element_bytes, const void* arguments,
                            size_t argument_bytes) {
  return guarded([&] {
    with_call(function, at, element_bytes, arguments, argument_bytes, 0,
              [&](const detail::Call& call) { view_of(window).issue_call(call); });
  });
}

farside_status farside_call_async(const farside_window* window, farside_function_id function,
                                  farside_address at, size_t element_bytes, const void* arguments,
                                  size_t argument_bytes, void* result, size_t result_bytes,
                                  farside_request* request) {
  const auto store = [](const detail::Delivery& to, std::span<const std::byte> returned) {
    std::copy_n(returned.data(), std::min(returned.size(), to.bytes),
                static_cast<std::byte*>(to.result));
  };
  return start_request(request, [&] {
    const std::span place = array(static_cast<std::byte*>(result), result_bytes, "result");
    return with_call(
        function, at, element_bytes, arguments, argument_bytes, result_bytes,
        [&](const detail::Call& call) {
          return view_of(window).issue_call_async(call, {store, place.data(), place.size()});
        });
  });
}
