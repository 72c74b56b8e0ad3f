// Walks the tree of constructors behind a datatype, through MPI's own decoding calls.

#include "mpi/datatype.hpp"
#include "mpi/failure.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace farside::mpi {
namespace {

using Numbers = std::span<const std::int64_t>;

std::size_t to_size(std::int64_t number) { return static_cast<std::size_t>(number); }

std::int64_t times(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    refuse(MPI_ERR_TYPE, "a datatype's displacement overflows: ", a, " * ", b);
  }
  return product;
}

struct Envelope {
  int combiner = MPI_COMBINER_NAMED;
  std::size_t integers = 0;
  std::size_t addresses = 0;
  std::size_t counts = 0;
  std::size_t types = 0;
};

Envelope envelope_of(MPI_Datatype type) {
  int combiner = 0;
#if MPI_VERSION >= 4
  MPI_Count integers = 0, addresses = 0, counts = 0, types = 0;
  check_host(PMPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner),
             "MPI_Type_get_envelope");
#else
  int integers = 0, addresses = 0, counts = 0, types = 0;
  check_host(PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner),
             "MPI_Type_get_envelope");
#endif
  return {combiner, to_size(integers), to_size(addresses), to_size(counts), to_size(types)};
}

bool is_predefined(int combiner) {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
         combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

/// The arguments that a type's constructor was given.
class Arguments {
public:
  Arguments(MPI_Datatype type, const Envelope& envelope) : types_(envelope.types) {
    std::vector<int> integers(envelope.integers);
    std::vector<MPI_Aint> addresses(envelope.addresses);
    std::vector<MPI_Count> counts(envelope.counts);
#if MPI_VERSION >= 4
    const int code = PMPI_Type_get_contents_c(
        type, std::ssize(integers), std::ssize(addresses), std::ssize(counts), std::ssize(types_),
        integers.data(), addresses.data(), counts.data(), types_.data());
#else
    const int code = PMPI_Type_get_contents(
        type, static_cast<int>(integers.size()), static_cast<int>(addresses.size()),
        static_cast<int>(types_.size()), integers.data(), addresses.data(), types_.data());
#endif
    check_host(code, "MPI_Type_get_contents");
    numbers_.assign(integers.begin(), integers.end());
    numbers_.insert(numbers_.end(), addresses.begin(), addresses.end());
    // Large counts go where the constructor's plain form has them.
    const auto place = envelope.combiner == MPI_COMBINER_SUBARRAY ? numbers_.begin() + 1
                       : envelope.combiner == MPI_COMBINER_DARRAY ? numbers_.begin() + 3
                                                                  : numbers_.end();
    numbers_.insert(place, counts.begin(), counts.end());
  }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    for (MPI_Datatype& type : types_) {
      if (!is_predefined(envelope_of(type).combiner)) {
        PMPI_Type_free(&type);
      }
    }
  }

  /// These take the numbers in the order of the constructor's parameters.
  std::int64_t next() { return numbers_.at(taken_++); }
  Numbers next(std::size_t count) {
    taken_ += count;
    return Numbers{numbers_}.subspan(taken_ - count, count);
  }
  [[nodiscard]] MPI_Datatype type(std::size_t index) const { return types_.at(index); }

private:
  std::vector<std::int64_t> numbers_;
  std::size_t taken_ = 0;
  std::vector<MPI_Datatype> types_;
};

/// A datatype as a part of another.
struct Item {
  Layout layout;
  std::int64_t extent = 0;
};

bool is_dense(const Item& item) {
  return item.layout.is_contiguous() && item.extent >= 0 &&
         item.layout.size() == to_size(item.extent);
}

Layout repeat(const Item& item, std::int64_t count) {
  return item.layout.repeated({to_size(count), item.extent});
}

/// Items one after another. Dense ones, by far the most common, cost no Layout each.
class Sequence {
public:
  void add(const Item& item, std::int64_t count, std::int64_t offset) {
    if (std::int64_t start = 0;
        is_dense(item) && !__builtin_add_overflow(offset, item.layout.lower_bound(), &start)) {
      blocks_.push_back({start, to_size(times(count, item.extent))});
    } else {
      close_blocks();
      parts_.push_back(repeat(item, count).shifted(offset));
    }
  }

  Layout finish() {
    close_blocks();
    return Layout::concatenate(parts_);
  }

private:
  void close_blocks() {
    if (!blocks_.empty()) {
      parts_.push_back(Layout::indexed(blocks_));
      blocks_.clear();
    }
  }

  std::vector<Block> blocks_;
  std::vector<Layout> parts_;
};

/// The four indexed constructors. `unit` is what displacements count in.
Layout indexed(Arguments& arguments, const Item& item, bool one_length, std::int64_t unit) {
  const std::size_t count = to_size(arguments.next());
  const Numbers lengths = arguments.next(one_length ? 1 : count);
  const Numbers displacements = arguments.next(count);
  Sequence sequence;
  for (std::size_t i = 0; i < count; ++i) {
    sequence.add(item, lengths[one_length ? 0 : i], times(displacements[i], unit));
  }
  return sequence.finish();
}

/// The index of an array's dimension that varies `step`th fastest.
std::size_t dimension_at(std::size_t step, std::size_t dimensions, std::int64_t order) {
  return order == MPI_ORDER_C ? dimensions - 1 - step : step;
}

Layout subarray(Arguments& arguments, Item item) {
  const std::size_t dimensions = to_size(arguments.next());
  const Numbers sizes = arguments.next(dimensions);
  const Numbers subsizes = arguments.next(dimensions);
  const Numbers starts = arguments.next(dimensions);
  const std::int64_t order = arguments.next();
  for (std::size_t step = 0; step < dimensions; ++step) {
    const std::size_t d = dimension_at(step, dimensions, order);
    item = {repeat(item, subsizes[d]).shifted(times(starts[d], item.extent)),
            times(sizes[d], item.extent)};
  }
  return item.layout;
}

/// What process `place` of `processes` gets when `size` items are dealt out `block` at a time.
Layout deal(const Item& item, std::int64_t size, std::int64_t block, std::int64_t place,
            std::int64_t processes) {
  const std::int64_t first = times(place, block);
  const std::int64_t round = times(processes, block);
  const std::int64_t whole = size - first >= block ? (size - first - block) / round + 1 : 0;
  const std::int64_t rest = first + times(whole, round);
  Sequence sequence;
  sequence.add({repeat(item, block), times(round, item.extent)}, whole, times(first, item.extent));
  if (rest < size) {
    sequence.add(item, size - rest, times(rest, item.extent));
  }
  return sequence.finish();
}

Layout darray(Arguments& arguments, Item item) {
  arguments.next(); // the number of processes, which the grid repeats
  std::int64_t rank = arguments.next();
  const std::size_t dimensions = to_size(arguments.next());
  const Numbers sizes = arguments.next(dimensions);
  const Numbers distributions = arguments.next(dimensions);
  const Numbers blocks = arguments.next(dimensions);
  const Numbers grid = arguments.next(dimensions);
  const std::int64_t order = arguments.next();

  std::vector<std::int64_t> places(dimensions); // the grid is row-major in either order
  for (std::size_t d = dimensions; d-- > 0; rank /= grid[d]) {
    places[d] = rank % grid[d];
  }
  for (std::size_t step = 0; step < dimensions; ++step) {
    const std::size_t d = dimension_at(step, dimensions, order);
    std::int64_t block = blocks[d];
    if (distributions[d] == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG) {
      block = distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
    }
    item = {deal(item, sizes[d], std::max<std::int64_t>(block, 1), places[d], grid[d]),
            times(sizes[d], item.extent)};
  }
  return item.layout;
}

/// One pass over a type, which also notes the predefined types that it meets.
class Walk {
public:
  explicit Walk(bool with_padding) : with_padding_{with_padding} {}

  Item item(MPI_Datatype type) {
    MPI_Count size = 0, lower_bound = 0, extent = 0;
    check_host(PMPI_Type_size_x(type, &size), "MPI_Type_size_x");
    check_host(PMPI_Type_get_extent_x(type, &lower_bound, &extent), "MPI_Type_get_extent_x");
    if (size == 0) {
      return {{}, extent};
    }
    const Envelope envelope = envelope_of(type);
    if (envelope.combiner == MPI_COMBINER_NAMED) {
      return {leaf(element_of(type, to_size(size))), extent};
    }
    Arguments arguments{type, envelope};
    if (is_predefined(envelope.combiner)) {
      const auto precision = static_cast<int>(arguments.next());
      return {leaf(fortran_element(envelope.combiner, precision, to_size(size))), extent};
    }
    return {envelope.combiner == MPI_COMBINER_STRUCT
                ? structure(arguments)
                : construct(envelope.combiner, arguments, item(arguments.type(0))),
            extent};
  }

  [[nodiscard]] std::optional<Element> element() const { return mixed_ ? std::nullopt : element_; }

private:
  Layout leaf(Element element) {
    mixed_ = mixed_ || element_.value_or(element) != element;
    element_ = element;
    return with_padding_ ? Layout::contiguous(size_of(element.type)) : data_of(element.type);
  }

  Layout structure(Arguments& arguments) {
    const std::size_t count = to_size(arguments.next());
    const Numbers lengths = arguments.next(count);
    const Numbers displacements = arguments.next(count);
    Sequence sequence;
    MPI_Datatype member_type = MPI_DATATYPE_NULL;
    Item member;
    for (std::size_t i = 0; i < count; ++i) {
      if (lengths[i] == 0) {
        continue;
      }
      if (arguments.type(i) != member_type) {
        member_type = arguments.type(i);
        member = item(member_type);
      }
      sequence.add(member, lengths[i], displacements[i]);
    }
    return sequence.finish();
  }

  static Layout construct(int combiner, Arguments& arguments, const Item& old) {
    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return old.layout;
    case MPI_COMBINER_CONTIGUOUS: return repeat(old, arguments.next());
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: {
      const Numbers numbers = arguments.next(3);
      const std::int64_t unit = combiner == MPI_COMBINER_VECTOR ? old.extent : 1;
      return repeat({repeat(old, numbers[1]), times(numbers[2], unit)}, numbers[0]);
    }
    case MPI_COMBINER_INDEXED: return indexed(arguments, old, false, old.extent);
    case MPI_COMBINER_HINDEXED: return indexed(arguments, old, false, 1);
    case MPI_COMBINER_INDEXED_BLOCK: return indexed(arguments, old, true, old.extent);
    case MPI_COMBINER_HINDEXED_BLOCK: return indexed(arguments, old, true, 1);
    case MPI_COMBINER_SUBARRAY: return subarray(arguments, old);
    case MPI_COMBINER_DARRAY: return darray(arguments, old);
    default: refuse(MPI_ERR_TYPE, "datatype combiner ", combiner, " is unknown to farside");
    }
  }

  bool with_padding_;
  std::optional<Element> element_;
  bool mixed_ = false;
};

Shape shape_of(const Item& item) {
  return {item.layout, item.layout.size(), item.layout.lower_bound(), is_dense(item)};
}

} // namespace

Datatype flatten(MPI_Datatype type) {
  Walk walk{false};
  const Item item = walk.item(type);
  Datatype datatype{.data = shape_of(item),
                    .elements = shape_of(item),
                    .extent = item.extent,
                    .element = walk.element(),
                    .predefined = is_predefined(envelope_of(type).combiner)};
  if (const std::optional<Element> element = datatype.element) {
    const std::size_t size = size_of(element->type);
    if (data_of(element->type).size() != size) {
      datatype.elements = shape_of(Walk{true}.item(type));
    }
    for (unsigned index = 0; index < detail::op_count; ++index) {
      const auto op = static_cast<Op>(index);
      if (element->arithmetic ? supports(element->type, op)
                              : op == Op::replace || op == Op::no_op) {
        datatype.ops |= 1U << index;
      }
    }
    if (datatype.predefined && element->arithmetic && detail::is_integer(element->type) &&
        size >= 4) {
      datatype.word = size;
    }
  }
  return datatype;
}

} // namespace farside::mpi
