#include "mpi/calls/transfer.hpp"

#include "data/run.hpp"
#include "mpi/calls/request.hpp"
#include "mpi/failure.hpp"
#include "mpi/types/datatype.hpp"

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

namespace farside::mpi {
namespace {

/// One side of a transfer: `count` items of a datatype.
class Side {
public:
  [[gnu::always_inline]] Side(const char* name, MPI_Count count, MPI_Datatype type)
      : name_{name}, type_{datatype_of(type)}, shape_{&type_.data} {
    if (count < 0) [[unlikely]] {
      refuse(MPI_ERR_COUNT, "the ", name, " count is negative: ", count);
    }
    std::int64_t bytes = 0;
    if (__builtin_mul_overflow(count, shape_->size, &bytes)) [[unlikely]] {
      refuse(MPI_ERR_COUNT, "the ", name, "'s ", count, " items of ", shape_->size,
             " bytes overflow");
    }
    bytes_ = static_cast<std::size_t>(bytes);
  }

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  /// As with a receive, the side that takes the data may have room for more than it gets.
  void receive(const Side& sender) {
    if (sender.bytes_ > bytes_) [[unlikely]] {
      refuse(MPI_ERR_TRUNCATE, "the ", sender.name_, " has ", sender.bytes_, " bytes, but the ",
             name_, " has room for ", bytes_);
    }
    bytes_ = sender.bytes_;
  }

  [[nodiscard]] const Datatype& type() const noexcept { return type_; }

  [[nodiscard]] Element element() const {
    if (!type_.element) [[unlikely]] {
      refuse(MPI_ERR_TYPE, "the ", name_, "'s datatype mixes predefined types; only MPI_REPLACE ",
             "and MPI_NO_OP take that");
    }
    return *type_.element;
  }

  [[nodiscard]] bool has_padding() const noexcept { return type_.elements.size != type_.data.size; }
  /// From now on the side covers whole pairs of `element`, with their padding.
  void include_padding(ElementType element) {
    shape_ = &type_.elements;
    bytes_ = bytes_ / data_of(element).size() * size_of(element);
  }

  /// The layout of the bytes around `address`, which are not 0. If they are one block, moves
  /// `address` there and returns null.
  template <class Byte> [[gnu::always_inline]] const Layout* locate(Byte*& address) {
    const Layout* const layout = find_layout();
    if (layout == nullptr) {
      address = displaced(address, shape_->start);
    }
    if (address == nullptr && (layout == nullptr || layout->lower_bound() <= 0)) [[unlikely]] {
      refuse(MPI_ERR_BUFFER, "the ", name_, " buffer is null");
    }
    return layout;
  }

  /// The same for the target's side, which sets `address`.
  [[gnu::always_inline]] const Layout* locate(const Window& window, const Target& target,
                                              Address& address) {
    std::int64_t offset = window.offset_of(target.rank, target.displacement);
    const Layout* layout = find_layout();
    if (layout != nullptr) {
      if (offset < 0) [[unlikely]] { // a native offset cannot be negative
        layout = shift(*layout, std::exchange(offset, 0));
      }
      address.offset = static_cast<std::uint64_t>(offset);
    } else if (__builtin_add_overflow(offset, shape_->start, &address.offset)) [[unlikely]] {
      refuse(MPI_ERR_RMA_RANGE, "the target's datatype starts at byte ", shape_->start,
             " from offset ", offset, ", before rank ", target.rank, "'s part of the window");
    }
    address.rank = target.rank;
    return layout;
  }

private:
  [[gnu::always_inline]] const Layout* find_layout() {
    if (shape_->dense) [[likely]] {
      return nullptr;
    }
    if (bytes_ == shape_->size) {
      return shape_->layout.is_contiguous() ? nullptr : &shape_->layout;
    }
    return repeat();
  }

  const Layout* repeat() {
    const std::size_t items = (bytes_ - 1) / shape_->size + 1;
    made_ = shape_->layout.repeated({items, type_.extent}).first(bytes_);
    return &made_;
  }

  [[gnu::cold]] const Layout* shift(const Layout& layout, std::int64_t offset) {
    made_ = layout.shifted(offset);
    return &made_;
  }

  const char* name_;
  const Datatype& type_;
  const Shape* shape_;
  std::size_t bytes_;
  Layout made_; ///< for this transfer, where the datatype's own will not do
};

/// False for MPI_PROC_NULL.
bool admit(Window& window, int rank) {
  if (window.epochs().admit(rank)) [[likely]] {
    return true;
  }
  if (rank != MPI_PROC_NULL) {
    window.epochs().refuse_access(rank);
  }
  return false;
}

void finish(Completer completer) {
  if (completer.request != nullptr) {
    detail::complete_loads(); // the wait for this request will not
    *completer.request = finished_request();
  }
}

/// Through the short calls where they fit, since those are inlined.
void issue(const RawView& view, const Operation& operation) {
  if (operation.source_layout != nullptr || operation.target_layout != nullptr ||
      operation.result_layout != nullptr) {
    view.issue(operation);
  } else if (operation.action == Action::put) {
    view.put(operation.source, operation.bytes, operation.target);
  } else if (operation.action == Action::get) {
    view.get(operation.result, operation.bytes, operation.target);
  } else if (const std::size_t count = operation.bytes / size_of(operation.type);
             operation.action == Action::accumulate) {
    view.accumulate(operation.op, operation.type, operation.source, count, operation.target);
  } else {
    view.get_accumulate(operation.op, operation.type, operation.source, operation.result, count,
                        operation.target);
  }
}

/// Whether the caller's buffers are free again as soon as the operation has been issued.
bool ends_at_once(const RawWindow& window, const Operation& operation) {
  return (operation.result == nullptr && operation.result_layout == nullptr &&
          operation.bytes <= copied_source_bytes) ||
         window.path(operation.target.rank) == Path::direct;
}

[[gnu::noinline]] const RawView& attend(Window& window, const Operation& operation) {
  const auto first_byte = [](const void* address, const Layout* layout) {
    return layout != nullptr ? displaced(address, layout->lower_bound()) : address;
  };
  return window.view(operation.target.rank, first_byte(operation.source, operation.source_layout),
                     first_byte(operation.result, operation.result_layout));
}

[[gnu::always_inline]] inline const RawView& view_for(Window& window, const Operation& operation) {
  return window.is_attended() ? attend(window, operation) : window.native();
}

void start(Window& window, const Operation& operation, Completer completer) {
  const RawView& view = view_for(window, operation);
  if (completer.request == nullptr ||
      (ends_at_once(window.native(), operation) && !window.is_checked())) {
    issue(view, operation);
    finish(completer);
  } else {
    *completer.request =
        to_mpi(view.issue_async(operation, Completion::local), completer.call, window.handle());
  }
}

/// What an accumulate applies atomically. Replacing and reading need no arithmetic, so they take
/// any datatypes, and are then atomic byte by byte if they must be.
ElementType element_for(Op op, const Side& at, const std::optional<Side>& from) {
  const std::optional<Element> element = at.type().element;
  const bool alike = element && (!from || from->type().element == element);
  if (!alike && (op == Op::replace || op == Op::no_op)) [[unlikely]] {
    const bool whole = element && !at.has_padding() && at.bytes() % size_of(element->type) == 0;
    return whole ? element->type : ElementType::uint8;
  }
  const Element wanted = at.element();
  if (!takes(at.type(), op)) [[unlikely]] {
    refuse(MPI_ERR_OP, name_of(op), " is not defined on ",
           wanted.arithmetic ? name_of(wanted.type)
                             : "this datatype, which takes only MPI_REPLACE and MPI_NO_OP");
  }
  if (from && from->element() != wanted) [[unlikely]] {
    refuse(MPI_ERR_TYPE, "the origin's elements are ", name_of(from->element().type),
           ", but the target's are ", name_of(wanted.type));
  }
  return wanted.type;
}

/// A pair is fetched whole, but the padding in the result belongs to the program. So this fetches
/// into memory of its own, and waits.
[[gnu::cold]] void fetch_pairs(Window& window, Operation operation) {
  const RawView& view = view_for(window, operation);
  const std::size_t size = size_of(operation.type);
  const Layout members =
      data_of(operation.type).repeated({operation.bytes / size, static_cast<std::ptrdiff_t>(size)});
  std::vector<std::byte> pairs(operation.bytes);
  std::vector<std::byte> packed(members.size());
  void* const result = std::exchange(operation.result, pairs.data());
  const Layout* const layout = std::exchange(operation.result_layout, nullptr);
  view.issue_async(operation, Completion::local).wait();
  members.pack(pairs.data(), layout != nullptr ? packed.data() : result);
  if (layout != nullptr) {
    layout->unpack(packed.data(), result);
  }
}

/// One item of a datatype that compare-and-swap takes, bit for bit whatever the type.
struct Word {
  ElementType type;
  std::ptrdiff_t start;
};

Word word_of(const Side& side) {
  const Shape& shape = side.type().data;
  if (!shape.layout.is_contiguous() || !std::has_single_bit(side.bytes()) || side.bytes() > 8 ||
      side.bytes() != shape.size) {
    refuse(MPI_ERR_TYPE, "compare-and-swap, and an operation of the program's own, take one item ",
           "of 1, 2, 4 or 8 consecutive bytes");
  }
  using enum ElementType;
  return {shape.size == 8   ? uint64
          : shape.size == 4 ? uint32
          : shape.size == 2 ? uint16
                            : uint8,
          shape.start};
}

/// The target cannot call an operation of the program's own, so the origin does, and swaps.
[[gnu::cold]] void fetch_and_call(Window& window, const Buffer& source, const Buffer& result,
                                  const Target& target, MPI_Op op) {
  Side at{"target", target.count, target.type};
  const Word word = word_of(at);
  if (!admit(window, target.rank)) {
    return;
  }
  if (source.address == nullptr || result.address == nullptr) {
    refuse(MPI_ERR_BUFFER, "the origin or result buffer is null");
  }
  Operation step{
      .action = Action::get_accumulate, .bytes = at.bytes(), .type = word.type, .op = Op::no_op};
  at.locate(window, target, step.target);
  const RawView& view = window.view(target.rank, displaced(source.address, word.start),
                                    displaced(result.address, word.start));
  std::uint64_t seen = 0;
  std::uint64_t expected = 0;
  std::uint64_t desired = 0;
  step.result = &seen;
  view.issue_async(step, Completion::local).wait();
  step.action = Action::compare_swap;
  step.op = Op::replace;
  step.expected = &expected;
  step.source = &desired;
  do {
    desired = expected = seen;
    check_host(
        PMPI_Reduce_local(source.address, displaced(&desired, -word.start), 1, target.type, op),
        "MPI_Reduce_local");
    view.issue_async(step, Completion::local).wait();
  } while (seen != expected);
  std::memcpy(displaced(const_cast<void*>(result.address), word.start), &seen, at.bytes());
}

} // namespace

void copy(Window& window, Action action, const Buffer& origin, const Target& target,
          Completer completer) {
  Side here{"origin", origin.count, origin.type};
  Side there{"target", target.count, target.type};
  if (!admit(window, target.rank) || here.bytes() == 0 || there.bytes() == 0) {
    return finish(completer);
  }
  Operation operation{.action = action};
  if (action == Action::put) {
    there.receive(here);
    operation.source = origin.address;
    operation.source_layout = here.locate(operation.source);
  } else {
    here.receive(there);
    operation.result = const_cast<void*>(origin.address);
    operation.result_layout = here.locate(operation.result);
  }
  operation.bytes = there.bytes();
  operation.target_layout = there.locate(window, target, operation.target);
  start(window, operation, completer);
}

void accumulate(Window& window, const Buffer& source, const Buffer* result, const Target& target,
                MPI_Op operation, Completer completer) {
  const std::optional<Op> known = op_of(operation);
  if (!known) [[unlikely]] {
    if (operation == MPI_OP_NULL || result == nullptr || target.count != 1 ||
        source != Buffer{source.address, 1, target.type} ||
        *result != Buffer{result->address, 1, target.type}) {
      refuse(MPI_ERR_OP, "this call takes only MPI's predefined operations");
    }
    fetch_and_call(window, source, *result, target, operation);
    return finish(completer);
  }
  const Op op = *known;
  if (op == Op::no_op && result == nullptr) [[unlikely]] {
    refuse(MPI_ERR_OP, "MPI_NO_OP is only for the calls that fetch");
  }
  Side at{"target", target.count, target.type};
  std::optional<Side> from; // MPI_NO_OP ignores the origin's arguments, whatever they are
  if (op != Op::no_op) {
    from.emplace("origin", source.count, source.type);
  }
  std::optional<Side> to;
  if (result != nullptr && result->count != 0) {
    to.emplace("result", result->count, result->type);
  }
  if (!admit(window, target.rank) || at.bytes() == 0 || (!from && !to)) {
    return finish(completer);
  }
  if (from && to && from->bytes() < at.bytes()) [[unlikely]] {
    // The result is all of the target. What the update fetches then replaces the start of this.
    accumulate(window, source, result, target, MPI_NO_OP, {});
    window.views().flush(target.rank, Completion::local);
  }
  if (from) {
    at.receive(*from);
  }
  if (at.bytes() == 0) {
    return finish(completer);
  }
  Operation update{.action = to ? Action::get_accumulate : Action::accumulate,
                   .type = element_for(op, at, from),
                   .op = op};
  if (to) {
    to->receive(at);
    update.result = const_cast<void*>(result->address);
    update.result_layout = to->locate(update.result);
  }
  const bool padded = at.has_padding() && update.type != ElementType::uint8;
  if (padded) [[unlikely]] {
    at.include_padding(update.type);
    if (from) {
      from->include_padding(update.type);
    }
  }
  if (from) {
    update.source = source.address;
    update.source_layout = from->locate(update.source);
  }
  update.bytes = at.bytes();
  update.target_layout = at.locate(window, target, update.target);
  if (padded && to) [[unlikely]] {
    fetch_pairs(window, update);
    return finish(completer);
  }
  start(window, update, completer);
}

void compare_and_swap(Window& window, const void* desired, const void* expected, void* result,
                      const Target& target) {
  Side at{"target", target.count, target.type};
  const Word word = word_of(at);
  if (!admit(window, target.rank)) {
    return;
  }
  if (desired == nullptr || expected == nullptr || result == nullptr) {
    refuse(MPI_ERR_BUFFER, "the origin, compare or result buffer is null");
  }
  Address address;
  at.locate(window, target, address);
  expected = displaced(expected, word.start);
  desired = displaced(desired, word.start);
  result = displaced(result, word.start);
  if (window.is_attended()) {
    window.require_host_buffer(expected);
  }
  window.view(target.rank, desired, result)
      .start_compare_swap(word.type, expected, desired, result, address);
}

} // namespace farside::mpi
