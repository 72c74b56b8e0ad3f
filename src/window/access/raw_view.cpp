#include "window/access/request_state.hpp"

#include <farside/raw_view.hpp>
#include <farside/view.hpp>

namespace farside {

detail::DirectPort detail::closed_port{.attention = 1};

namespace {

using detail::Port;
using transport::wire::Verb;

Port& open(detail::DirectPort* port) {
  if (port == &detail::closed_port) [[unlikely]] {
    detail::fail_empty_window();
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
  const auto* direct = detail::find_direct(port, at.rank, at.offset, bytes);
  const detail::Segments& segments = port.parts().segments;
  if (direct == nullptr || bytes == 0 || (source == nullptr && op != Op::no_op) ||
      !supports(type, op) || !segments.card.cpu_applies()) {
    return false;
  }
  segments.find(at.rank)->atomics.update(
      direct->base + at.offset, {static_cast<std::int64_t>(at.offset), bytes}, type, op,
      static_cast<const std::byte*>(source), static_cast<std::byte*>(result));
  return true;
}

// The next three are apart so that their callers, which end in a jump to them, need no stack frame.

[[gnu::noinline]] void put_anything(detail::DirectPort* handle, const void* source,
                                    std::size_t bytes, Address to) {
  Port& port = open(handle);
  if (port.has_card() && source != nullptr && port.repeat_put(source, bytes, to)) {
    return;
  }
  if (bytes > 8 || source == nullptr || !port.repeat(transport::put_kind(bytes), source, to)) {
    port.issue({.action = Action::put, .target = to, .bytes = bytes, .source = source});
  }
}

[[gnu::noinline]] void accumulate_anything(detail::DirectPort* handle, Op op, ElementType type,
                                           const void* source, std::size_t count, Address to) {
  Port& port = open(handle);
  const std::size_t bytes = bytes_of(type, count);
  if (!try_update(port, op, type, source, nullptr, bytes, to) &&
      (count != 1 || source == nullptr ||
       !port.repeat({Verb::accumulate_words, type, op, static_cast<std::uint8_t>(bytes)}, source,
                    to))) {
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

} // namespace

void RawView::put_slow(const void* source, std::size_t bytes, Address to) const {
  if (bytes != 8 || source == nullptr || port_ == &detail::closed_port ||
      !static_cast<Port*>(port_)->repeat_at_once(transport::put_kind(8), source, to)) {
    put_anything(port_, source, bytes, to);
  }
}

void RawView::get_slow(void* result, std::size_t bytes, Address from) const {
  Port& port = open(port_);
  if (!port.has_card() || result == nullptr || !port.repeat_get(result, bytes, from)) {
    port.issue({.action = Action::get, .target = from, .bytes = bytes, .result = result});
  }
}

void RawView::accumulate_slow(Op op, ElementType type, const void* source, std::size_t count,
                              Address to) const {
  accumulate_anything(port_, op, type, source, count, to);
}

// Without a count, its arguments fit the registers.
void RawView::accumulate_one_slow(Op op, ElementType type, const void* source, Address to) const {
  // It extends only a command of this very type, so one of another size goes no further.
  if (source == nullptr || port_ == &detail::closed_port ||
      !static_cast<Port*>(port_)->repeat_at_once({Verb::accumulate_words, type, op, 8}, source,
                                                 to)) {
    accumulate_one(port_, op, type, source, to);
  }
}

void RawView::get_accumulate_slow(Op op, ElementType type, const void* source, void* result,
                                  std::size_t count, Address at) const {
  Port& port = open(port_);
  const std::size_t bytes = bytes_of(type, count);
  if (result == nullptr || !try_update(port, op, type, source, result, bytes, at)) {
    port.issue({.action = Action::get_accumulate,
                .target = at,
                .bytes = bytes,
                .source = source,
                .result = result,
                .type = type,
                .op = op});
  }
}

void RawView::compare_swap_slow(ElementType type, const void* expected, const void* desired,
                                void* result, Address at) const {
  open(port_).issue({.action = Action::compare_swap,
                     .target = at,
                     .bytes = size_of(type),
                     .source = desired,
                     .result = result,
                     .expected = expected,
                     .type = type});
}

void RawView::issue(const Operation& operation) const { open(port_).issue(operation); }

Request RawView::issue_async(const Operation& operation, Completion completion) const {
  return detail::RequestState::start(open(port_), operation, completion, false);
}

Request RawView::issue_value_async(const Operation& operation) const {
  return detail::RequestState::start(open(port_), operation, Completion::remote, true);
}

void RawView::signal(int rank, Signal signal) const {
  open(port_).issue({.target = {rank, 0}, .signal = signal});
}

void RawView::order(int rank) const { open(port_).order(rank); }

void RawView::flush_slow(int rank, Completion completion) const {
  Port& port = open(port_);
  if (!port.has_card() || !port.try_flush(rank, completion)) {
    port.flush(rank, completion);
  }
}

void RawView::flush_all_slow(Completion completion) const { open(port_).flush_all(completion); }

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

Operation detail::describe_access(Operation operation, std::span<const std::byte> source,
                                  std::span<std::byte> result, const AccessOptions& options) {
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
}

} // namespace farside
