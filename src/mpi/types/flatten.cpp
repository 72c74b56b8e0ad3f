// Walks the tree of constructors behind a datatype, through MPI's own decoding calls.

#include "mpi/failure.hpp"
#include "mpi/types/contents.hpp"
#include "mpi/types/datatype.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace farside::mpi {
namespace {

std::size_t to_size(std::int64_t number) { return static_cast<std::size_t>(number); }

std::int64_t times(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    refuse(MPI_ERR_TYPE, "a datatype's displacement overflows: ", a, " * ", b);
  }
  return product;
}

std::int64_t plus(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    refuse(MPI_ERR_TYPE, "a datatype's displacement overflows: ", a, " + ", b);
  }
  return sum;
}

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
    if (count == 1 ? item.layout.is_contiguous() : is_dense(item)) {
      const auto size = static_cast<std::int64_t>(item.layout.size());
      blocks_.push_back({plus(offset, item.layout.lower_bound()), to_size(times(count, size))});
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

/// The constructors that take one old type.
Layout construct(int combiner, Arguments& arguments, const Item& old) {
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

/// One pass over a type, which also notes the predefined types that it meets.
///
/// A type that occurs once within another is opened in a loop, and its parts join those of the
/// outer one, so such nesting may be of any depth. Only a type that is repeated becomes an item of
/// its own, by recursion, and each such level at least doubles the size.
class Walk {
public:
  explicit Walk(bool with_padding) : with_padding_{with_padding} {}

  Item item(HostType type) {
    const std::uintptr_t identity = type.identity();
    if (const auto known = items_.find(identity); known != items_.end()) {
      return known->second;
    }
    if (++depth_ > most_repetitions) {
      refuse(MPI_ERR_TYPE, "a datatype has more than ", most_repetitions,
             " levels that each repeat the one below");
    }
    Item made{.layout = {}, .extent = type.extent()};
    if (type.size() != 0) {
      made.layout = type.is_predefined() ? leaf(std::move(type)) : derived(std::move(type));
    }
    --depth_;
    if (identity != 0) {
      items_.emplace(identity, made);
    }
    return made;
  }

  [[nodiscard]] std::optional<Element> element() const { return mixed_ ? std::nullopt : element_; }

private:
  /// More could not have a size that fits in 63 bits.
  static constexpr int most_repetitions = 64;

  /// A struct whose members from `next` on are yet to be added.
  struct OpenStruct {
    Arguments arguments;
    std::int64_t offset;
    Numbers lengths = arguments.next(to_size(arguments.next()));
    Numbers displacements = arguments.next(lengths.size());
    std::size_t next = 0;
  };

  struct Expansion {
    Sequence sequence;
    std::vector<OpenStruct> structs;
    std::unordered_set<std::uintptr_t> opened;
  };

  Layout leaf(HostType type) {
    const std::size_t size = type.size();
    const int combiner = type.combiner();
    const Element element =
        combiner == MPI_COMBINER_NAMED
            ? element_of(type.handle(), size)
            : fortran_element(combiner, static_cast<int>(Arguments{std::move(type)}.next()), size);
    mixed_ = mixed_ || element_.value_or(element) != element;
    element_ = element;
    return with_padding_ ? Layout::contiguous(size_of(element.type)) : data_of(element.type);
  }

  Layout derived(HostType type) {
    Expansion expansion;
    add_once(expansion, std::move(type), 0);
    while (!expansion.structs.empty()) {
      OpenStruct& open = expansion.structs.back();
      const std::size_t index = open.next++;
      if (index == open.lengths.size()) {
        expansion.structs.pop_back();
      } else if (const std::int64_t count = open.lengths[index]; count != 0) {
        const std::int64_t offset = plus(open.offset, open.displacements[index]);
        HostType member = open.arguments.take_type(index);
        if (count == 1) {
          add_once(expansion, std::move(member), offset);
        } else {
          expansion.sequence.add(item(std::move(member)), count, offset);
        }
      }
    }
    return expansion.sequence.finish();
  }

  /// Adds one item of `type`, or leaves its members to `derived`.
  void add_once(Expansion& expansion, HostType type, std::int64_t offset) {
    for (const std::size_t size = type.size(); size != 0;) {
      const std::uintptr_t identity = type.identity();
      if (type.is_predefined() || (identity != 0 && !expansion.opened.insert(identity).second)) {
        return expansion.sequence.add(item(std::move(type)), 1, offset);
      }
      const int combiner = type.combiner();
      Arguments arguments{std::move(type)};
      if (combiner == MPI_COMBINER_STRUCT) {
        return expansion.structs.push_back({std::move(arguments), offset});
      }
      type = arguments.take_type(0);
      if (type.size() != size) {
        return expansion.sequence.add({construct(combiner, arguments, item(std::move(type)))}, 1,
                                      offset);
      }
      // It holds one item of the old type. A single byte in its place shows where.
      offset = plus(offset, construct(combiner, arguments, {byte_, type.extent()}).lower_bound());
    }
  }

  bool with_padding_;
  const Layout byte_ = Layout::contiguous(1);
  std::unordered_map<std::uintptr_t, Item> items_; ///< by identity
  int depth_ = 0;
  std::optional<Element> element_;
  bool mixed_ = false;
};

/// Past a layout's limits, it is the datatype that is at fault.
Item walk_over(Walk& walk, MPI_Datatype type) {
  try {
    return walk.item({type, false});
  } catch (const Error& error) {
    refuse(MPI_ERR_TYPE, "a datatype is beyond farside's limits: ", error.what());
  }
}

Shape shape_of(const Item& item) {
  return {item.layout, item.layout.size(), item.layout.lower_bound(), is_dense(item)};
}

} // namespace

Datatype flatten(MPI_Datatype type) {
  Walk walk{false};
  const Item item = walk_over(walk, type);
  Datatype datatype{.data = shape_of(item),
                    .elements = shape_of(item),
                    .extent = item.extent,
                    .element = walk.element(),
                    .predefined = HostType{type, false}.is_predefined()};
  if (const std::optional<Element> element = datatype.element) {
    const std::size_t size = size_of(element->type);
    if (data_of(element->type).size() != size) {
      Walk padded{true};
      datatype.elements = shape_of(walk_over(padded, type));
    }
    for (unsigned index = 0; index < detail::op_count; ++index) {
      const auto op = static_cast<Op>(index);
      if (element->arithmetic ? supports(element->type, op)
                              : op == Op::replace || op == Op::no_op) {
        datatype.ops |= 1U << index;
      }
    }
    if (datatype.predefined && element->arithmetic && detail::is_integer(element->type) &&
        size <= 8) {
      datatype.word = size;
    }
  }
  return datatype;
}

} // namespace farside::mpi
