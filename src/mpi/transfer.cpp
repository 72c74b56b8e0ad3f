#include "mpi/transfer.hpp"

#include "data/run.hpp"
#include "mpi/datatype.hpp"
#include "mpi/failure.hpp"
#include "mpi/request.hpp"

#include <optional>

namespace farside::mpi {
namespace {

/// One side of a transfer: `count` items of a datatype.
class Side {
public:
  Side(const char* name, MPI_Count count, MPI_Datatype type, Shape Datatype::*shape)
      : name_{name}, type_{datatype_of(type)}, shape_{type_.*shape} {
    if (count < 0) [[unlikely]] {
      refuse(MPI_ERR_COUNT, "the ", name, " count is negative: ", count);
    }
    std::int64_t bytes = 0;
    if (__builtin_mul_overflow(count, shape_.size, &bytes)) [[unlikely]] {
      refuse(MPI_ERR_COUNT, "the ", name, "'s ", count, " items of ", shape_.size,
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

  [[nodiscard]] Element element() const {
    if (!type_.element) [[unlikely]] {
      refuse(MPI_ERR_TYPE, "the ", name_,
             "'s datatype mixes predefined types; accumulates need "
             "one throughout");
    }
    return *type_.element;
  }

  void require_op(Op op) const {
    if (!takes(type_, op)) [[unlikely]] {
      refuse(MPI_ERR_OP, name_of(op), " is not defined on ",
             element().arithmetic ? name_of(element().type)
                                  : "this datatype, which takes only MPI_REPLACE and MPI_NO_OP");
    }
  }

  void require_element(Element targets) const {
    if (element() != targets) [[unlikely]] {
      refuse(MPI_ERR_TYPE, "the ", name_, "'s elements are ", name_of(element().type),
             ", but the target's are ", name_of(targets.type));
    }
  }

  /// The layout of the bytes around `address`, which are not 0. If they are one block, moves
  /// `address` there and returns null.
  template <class Byte> const Layout* locate(Byte*& address) {
    const Layout* const layout = find_layout();
    if (layout == nullptr) {
      address = displaced(address, shape_.start);
    }
    if (address == nullptr && (layout == nullptr || layout->lower_bound() <= 0)) [[unlikely]] {
      refuse(MPI_ERR_BUFFER, "the ", name_, " buffer is null");
    }
    return layout;
  }

  const Layout* locate(Address& address) {
    const Layout* const layout = find_layout();
    if (layout == nullptr && __builtin_add_overflow(address.offset, shape_.start, &address.offset))
        [[unlikely]] {
      refuse(MPI_ERR_RMA_RANGE, "the target's datatype starts at byte ", shape_.start,
             ", before rank ", address.rank, "'s part of the window");
    }
    return layout;
  }

private:
  const Layout* find_layout() {
    if (shape_.dense) [[likely]] {
      return nullptr;
    }
    if (bytes_ == shape_.size) {
      return shape_.layout.is_contiguous() ? nullptr : &shape_.layout;
    }
    const std::size_t items = (bytes_ - 1) / shape_.size + 1;
    repeated_ = shape_.layout.repeated({items, type_.extent}).first(bytes_);
    return &repeated_;
  }

  const char* name_;
  const Datatype& type_;
  const Shape& shape_;
  std::size_t bytes_;
  Layout repeated_;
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

Address address_of(const Window& window, const Target& target) {
  return {target.rank, window.offset_of(target.rank, target.displacement)};
}

void finish(Completer completer) {
  if (completer.request != nullptr) {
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

void start(const Window& window, const Operation& operation, Completer completer) {
  if (completer.request == nullptr || ends_at_once(window.native(), operation)) {
    issue(window.native(), operation);
    finish(completer);
  } else {
    *completer.request =
        to_mpi(window.native().issue_async(operation, Completion::local), completer.call);
  }
}

const Datatype& predefined(MPI_Datatype type) {
  const Datatype& datatype = datatype_of(type);
  if (!datatype.predefined) [[unlikely]] {
    refuse(MPI_ERR_TYPE, "this call takes only predefined datatypes");
  }
  return datatype;
}

} // namespace

void put(Window& window, const Buffer& source, const Target& target, Completer completer) {
  Side from{"origin", source.count, source.type, &Datatype::data};
  Side to{"target", target.count, target.type, &Datatype::data};
  if (!admit(window, target.rank) || from.bytes() == 0) {
    return finish(completer);
  }
  to.receive(from);
  Operation operation{.action = Action::put,
                      .target = address_of(window, target),
                      .bytes = from.bytes(),
                      .source = source.address};
  operation.source_layout = from.locate(operation.source);
  operation.target_layout = to.locate(operation.target);
  start(window, operation, completer);
}

void get(Window& window, const Buffer& result, const Target& target, Completer completer) {
  Side to{"origin", result.count, result.type, &Datatype::data};
  Side from{"target", target.count, target.type, &Datatype::data};
  if (!admit(window, target.rank) || from.bytes() == 0) {
    return finish(completer);
  }
  to.receive(from);
  Operation operation{.action = Action::get,
                      .target = address_of(window, target),
                      .bytes = from.bytes(),
                      .result = const_cast<void*>(result.address)};
  operation.result_layout = to.locate(operation.result);
  operation.target_layout = from.locate(operation.target);
  start(window, operation, completer);
}

void accumulate(Window& window, const Buffer& source, const Buffer* result, const Target& target,
                MPI_Op operation, Completer completer) {
  const Op op = op_of(operation);
  if (op == Op::no_op && result == nullptr) [[unlikely]] {
    refuse(MPI_ERR_OP, "MPI_NO_OP is only for the calls that fetch");
  }
  Side at{"target", target.count, target.type, &Datatype::elements};
  std::optional<Side> from; // MPI_NO_OP ignores the origin's arguments, whatever they are
  if (op != Op::no_op) {
    from.emplace("origin", source.count, source.type, &Datatype::elements);
  }
  std::optional<Side> to;
  if (result != nullptr) {
    to.emplace("result", result->count, result->type, &Datatype::elements);
  }
  if (!admit(window, target.rank) || (from ? from->bytes() : at.bytes()) == 0) {
    return finish(completer);
  }
  if (from) {
    at.receive(*from);
  }
  const Element element = at.element();
  at.require_op(op);
  Operation general{.action = to ? Action::get_accumulate : Action::accumulate,
                    .target = address_of(window, target),
                    .bytes = at.bytes(),
                    .type = element.type,
                    .op = op};
  general.target_layout = at.locate(general.target);
  if (from) {
    from->require_element(element);
    general.source = source.address;
    general.source_layout = from->locate(general.source);
  }
  if (to) {
    to->receive(at);
    to->require_element(element);
    general.result = const_cast<void*>(result->address);
    general.result_layout = to->locate(general.result);
  }
  start(window, general, completer);
}

void fetch_and_op(Window& window, const void* source, void* result, const Target& target,
                  MPI_Op operation) {
  predefined(target.type);
  const Buffer fetched{result, 1, target.type};
  accumulate(window, {source, 1, target.type}, &fetched, target, operation, {});
}

void compare_and_swap(Window& window, const void* desired, const void* expected, void* result,
                      const Target& target) {
  const std::optional<Element> element = predefined(target.type).element;
  if (!element || !element->arithmetic ||
      !(detail::is_integer(element->type) || element->type == ElementType::boolean)) {
    refuse(MPI_ERR_TYPE, "compare-and-swap takes integer, logical and byte types of up to 8 bytes");
  }
  if (!admit(window, target.rank)) {
    return;
  }
  if (desired == nullptr || expected == nullptr || result == nullptr) {
    refuse(MPI_ERR_BUFFER, "the origin, compare or result buffer is null");
  }
  window.native().start_compare_swap(element->type, expected, desired, result,
                                     address_of(window, target));
}

} // namespace farside::mpi
