#include "team/handles.hpp"
#include "window/functions/caller.hpp"
#include "window/requests/request_state.hpp"

#include <farside/raw_view.hpp>
#include <farside/view.hpp>

namespace farside {

detail::DirectPort detail::closed_port{.attention = 1};

namespace {

using detail::Port;
using transport::WordKind;
using transport::wire::longest_word;

Port& open(detail::DirectPort* port, const char* call) {
  if (port == &detail::closed_port) [[unlikely]] {
    detail::fail_empty_window(call);
  }
  return static_cast<Port&>(*port);
}

/// Saturates to a whole number of elements, so that an overflow ends as a range error.
std::size_t bytes_of(ElementType type, std::size_t count) noexcept {
  std::size_t bytes = 0;
  return __builtin_mul_overflow(size_of(type), count, &bytes) ? ~std::size_t{63} : bytes;
}

/// Atomics on a mapped segment that are more than one instruction need no more checks than these.
bool try_update(Port& port, Op op, ElementType type, const void* source, void* result,
                std::size_t bytes, Address at) noexcept {
  const auto update = [&](const detail::DirectSegment& direct) __attribute__((always_inline)) {
    const detail::Segments& segments = port.parts().segments;
    if (bytes == 0 || (source == nullptr && op != Op::no_op) || !supports(type, op) ||
        !segments.card.cpu_applies()) {
      return false;
    }
    segments.find(at.rank)->atomics.update(
        direct.base + at.offset, {static_cast<std::int64_t>(at.offset), bytes}, type, op,
        static_cast<const std::byte*>(source), static_cast<std::byte*>(result));
    return true;
  };
  return detail::access_direct(port, at.rank, at.offset, bytes, update);
}

WordKind kind_of(Action action, ElementType type, Op op, std::size_t bytes) noexcept {
  return {action, type, op, static_cast<std::uint8_t>(bytes)};
}

/// The remembered plan of an element of 8 bytes. It extends only a command of this very kind, so
/// an atomic on a type of another size goes no further.
[[gnu::always_inline]] inline bool repeat_at_once(detail::DirectPort* port, WordKind kind, int rank,
                                                  const transport::WordAccess& word) noexcept {
  return port != &detail::closed_port && static_cast<Port*>(port)->repeat_at_once(kind, rank, word);
}

// The next five are apart so that their callers, which end in a jump to them, need no stack frame.

[[gnu::noinline]] void put_anything(detail::DirectPort* handle, const void* source,
                                    std::size_t bytes, Address to) {
  Port& port = open(handle, "put");
  if (source == nullptr ||
      !((port.has_card() && port.repeat_put(source, bytes, to)) ||
        (bytes <= longest_word &&
         port.repeat(WordKind::copying(Action::put, bytes), to.rank, {to.offset, source})))) {
    port.issue({.action = Action::put, .target = to, .bytes = bytes, .source = source});
  }
}

[[gnu::noinline]] void get_anything(detail::DirectPort* handle, void* result, std::size_t bytes,
                                    Address from) {
  Port& port = open(handle, "get");
  if (result == nullptr ||
      !((port.has_card() && port.repeat_get(result, bytes, from)) ||
        (bytes <= longest_word && port.repeat(WordKind::copying(Action::get, bytes), from.rank,
                                              {from.offset, nullptr, result})))) {
    port.issue({.action = Action::get, .target = from, .bytes = bytes, .result = result});
  }
}

[[gnu::noinline]] void accumulate_anything(detail::DirectPort* handle, Op op, ElementType type,
                                           const void* source, std::size_t count, Address to) {
  Port& port = open(handle, "accumulate");
  const std::size_t bytes = bytes_of(type, count);
  if (!try_update(port, op, type, source, nullptr, bytes, to) &&
      (count != 1 || source == nullptr ||
       !port.repeat(kind_of(Action::accumulate, type, op, bytes), to.rank, {to.offset, source}))) {
    port.issue({.action = Action::accumulate,
                .target = to,
                .bytes = bytes,
                .source = source,
                .type = type,
                .op = op});
  }
}

[[gnu::noinline]] void accumulate_one(detail::DirectPort* handle, Op op, ElementType type,
                                      const void* source, Address to) {
  accumulate_anything(handle, op, type, source, 1, to);
}

[[gnu::noinline]] void fetch_anything(detail::DirectPort* handle, Op op, ElementType type,
                                      const void* source, void* result, std::size_t count,
                                      Address at) {
  Port& port = open(handle, "get_accumulate");
  const std::size_t bytes = bytes_of(type, count);
  if (result == nullptr || !(try_update(port, op, type, source, result, bytes, at) ||
                             (count == 1 && (source != nullptr || op == Op::no_op) &&
                              port.repeat(kind_of(Action::get_accumulate, type, op, bytes), at.rank,
                                          {at.offset, source, result})))) {
    port.issue({.action = Action::get_accumulate,
                .target = at,
                .bytes = bytes,
                .source = source,
                .result = result,
                .type = type,
                .op = op});
  }
}

detail::Caller& caller_of(detail::DirectPort* handle) {
  const Port::Parts& parts = open(handle, "call").parts();
  if (parts.caller == nullptr) [[unlikely]] {
    fail(ErrorCode::invalid_argument, "call: ", parts.health.title(),
         " takes no remote functions: it needs WindowOptions::functions");
  }
  return *parts.caller;
}

} // namespace

void RawView::put_slow(const void* source, std::size_t bytes, Address to) const {
  if (bytes != 8 || source == nullptr ||
      !repeat_at_once(port_, WordKind::copying(Action::put, 8), to.rank, {to.offset, source})) {
    put_anything(port_, source, bytes, to);
  }
}

void RawView::get_slow(void* result, std::size_t bytes, Address from) const {
  if (bytes != 8 || result == nullptr ||
      !repeat_at_once(port_, WordKind::copying(Action::get, 8), from.rank,
                      {from.offset, nullptr, result})) {
    get_anything(port_, result, bytes, from);
  }
}

void RawView::accumulate_slow(Op op, ElementType type, const void* source, std::size_t count,
                              Address to) const {
  accumulate_anything(port_, op, type, source, count, to);
}

// Without a count, its arguments fit the registers.
void RawView::accumulate_one_slow(Op op, ElementType type, const void* source, Address to) const {
  if (source == nullptr || !repeat_at_once(port_, kind_of(Action::accumulate, type, op, 8), to.rank,
                                           {to.offset, source})) {
    accumulate_one(port_, op, type, source, to);
  }
}

void RawView::get_accumulate_slow(Op op, ElementType type, const void* source, void* result,
                                  std::size_t count, Address at) const {
  if (count != 1 || source == nullptr || result == nullptr ||
      !repeat_at_once(port_, kind_of(Action::get_accumulate, type, op, 8), at.rank,
                      {at.offset, source, result})) {
    fetch_anything(port_, op, type, source, result, count, at);
  }
}

void RawView::compare_swap_slow(ElementType type, const void* expected, const void* desired,
                                void* result, Address at) const {
  Port& port = open(port_, "compare_swap");
  if (expected == nullptr || desired == nullptr || result == nullptr ||
      !port.repeat(kind_of(Action::compare_swap, type, Op::replace, size_of(type)), at.rank,
                   {at.offset, desired, result, expected})) {
    port.issue({.action = Action::compare_swap,
                .target = at,
                .bytes = size_of(type),
                .source = desired,
                .result = result,
                .expected = expected,
                .type = type});
  }
}

void RawView::issue_list(const ListOperation& operation) const {
  open(port_, "a list").issue_list(operation);
}

Request RawView::issue_list_async(const ListOperation& operation, Completion completion) const {
  return detail::RequestState::start(open(port_, "a list"), operation, completion);
}

RawPreparedList RawView::prepare_list(const LocationList& list, std::size_t element_bytes) const {
  const Port::Parts& parts = open(port_, "prepare").parts();
  return detail::Access::wrap<RawPreparedList>(
      detail::ListCheck{"prepare", parts.segments, parts.courier.roster(), parts.health}.sorted(
          list, element_bytes));
}

void RawView::issue_call(const detail::Call& call) const { caller_of(port_).issue(call); }

Request RawView::issue_call_async(const detail::Call& call, detail::Delivery delivery) const {
  return detail::RequestState::start(caller_of(port_), call, delivery);
}

void RawView::issue(const Operation& operation) const {
  open(port_, "an operation").issue(operation);
}

Request RawView::issue_async(const Operation& operation, Completion completion) const {
  return detail::RequestState::start(open(port_, "an operation"), operation, completion, false);
}

Request RawView::issue_value_async(const Operation& operation) const {
  return detail::RequestState::start(open(port_, "an operation"), operation, Completion::remote,
                                     true);
}

void RawView::signal(int rank, Signal signal) const {
  open(port_, "signal").issue({.target = {rank, 0}, .signal = signal});
}

void RawView::order(int rank) const {
  Port& port = open(port_, "order");
  port.order(rank);
  if (detail::Inspector* const checking = port.inspector()) [[unlikely]] {
    checking->order(port, rank);
  }
}

void RawView::order_all_slow() const {
  Port& port = open(port_, "order_writes");
  port.order_all();
  if (detail::Inspector* const checking = port.inspector()) [[unlikely]] {
    checking->order(port, any_rank);
  }
}

void RawView::send_slow() const {
  Port& port = open(port_, "send");
  port.send_open();
  if (detail::Inspector* const checking = port.inspector()) [[unlikely]] {
    checking->before_look(); // as OpenSHMEM's tests of a variable do next
  }
}

void RawView::flush_slow(int rank, Completion completion) const {
  Port& port = open(port_, "flush");
  if (!port.has_card() || !port.try_flush(rank, completion)) {
    port.flush(rank, completion);
  }
}

void RawView::flush_all_slow(Completion completion) const {
  open(port_, "flush").flush_all(completion);
}

namespace {

/// The bytes that one of the caller's sides moves.
std::size_t side_bytes(const char* side, std::size_t span, const std::optional<Layout>& layout) {
  if (layout &&
      (layout->lower_bound() < 0 || static_cast<std::size_t>(layout->upper_bound()) > span)) {
    fail(ErrorCode::invalid_argument, "the ", side, "'s layout reaches from byte ",
         layout->lower_bound(), " to ", layout->upper_bound(), ", outside its span of ", span,
         " bytes");
  }
  return layout ? layout->size() : span;
}

} // namespace

Operation detail::describe_access(const DirectPort& port, Operation operation,
                                  std::span<const std::byte> source, std::span<std::byte> result,
                                  const AccessOptions& options) try {
  const bool returns =
      operation.action == Action::get || operation.action == Action::get_accumulate;
  const bool sends = operation.action != Action::get && !(returns && operation.op == Op::no_op);
  const std::size_t sent = sends ? side_bytes("source", source.size(), options.source) : 0;
  operation.bytes = returns ? side_bytes("result", result.size(), options.result) : sent;
  if (sends && sent != operation.bytes) {
    fail(ErrorCode::invalid_argument, "the source has ", sent, " bytes, but the result has ",
         operation.bytes);
  }
  operation.source = source.data();
  operation.result = result.data();
  operation.source_layout = options.source ? &*options.source : nullptr;
  operation.target_layout = options.target ? &*options.target : nullptr;
  operation.result_layout = options.result ? &*options.result : nullptr;
  operation.signal = options.signal;
  return operation;
} catch (const Error& error) {
  const char* const call = name_of(operation.action);
  if (&port == &closed_port) {
    fail_empty_window(call);
  }
  fail(error.code(), call, " on ", static_cast<const Port&>(port).parts().health.title(), ": ",
       error.what());
}

} // namespace farside
