#include "window/lists/sorted_list.hpp"

#include "team/handles.hpp"
#include "window/access/transfer.hpp"

#include <farside/global_ptr.hpp>

#include <algorithm>

namespace farside {

std::size_t RawPreparedList::size() const noexcept { return state_ ? state_->size() : 0; }

namespace detail {
namespace {

/// Calls `visit` with a function from a position to an Address, whose offset saturates.
template <class Visit> void with_reader(const LocationList& list, std::size_t bytes, Visit visit) {
  const void* const data = list.data();
  switch (list.form()) {
  case LocationList::Form::locations:
    return visit([list = static_cast<const Location*>(data), bytes](std::size_t i) {
      std::int64_t offset = 0; // as offset_of_index, which here would divide
      return Address{list[i].rank, __builtin_mul_overflow(list[i].index, bytes, &offset)
                                       ? list[i].index | beyond_any_window
                                       : static_cast<std::uint64_t>(offset)};
    });
  case LocationList::Form::addresses:
    return visit([list = static_cast<const std::byte*>(data)](std::size_t i) {
      return load_word<Address>(list + i * sizeof(Address));
    });
  default:
    return visit([list = static_cast<const std::byte*>(data)](std::size_t i) {
      return load_word<GlobalPtr<std::byte>>(list + i * sizeof(std::uint64_t)).address();
    });
  }
}

bool fits(std::uint64_t offset, std::size_t bytes, std::uint64_t limit) noexcept {
  return offset < limit && bytes <= limit - offset;
}

} // namespace

const std::shared_ptr<const SortedList>* prepared_form(const LocationList& list) noexcept {
  return list.form() == LocationList::Form::prepared && list.size() != 0
             ? &Access::state(*static_cast<const RawPreparedList*>(list.data()))
             : nullptr;
}

void SortedList::sort(const LocationList& list, std::size_t start, std::size_t count,
                      const team::Roster& roster) {
  if (count > capacity_) { // with one to spare, for `sift`
    offsets_ = std::make_unique_for_overwrite<std::uint64_t[]>(count + 1);   // NOLINT(*-c-arrays)
    positions_ = std::make_unique_for_overwrite<std::uint32_t[]>(count + 1); // NOLINT(*-c-arrays)
    capacity_ = count;
  }
  shares_.clear();
  shares_.reserve(std::min(count, roster.count()));
  start_ = start;
  size_ = count;
  // With few ranks, successive elements often share a counter, and each would wait for the last.
  constexpr int most_ranks_to_sift = 3;
  with_reader(list, element_bytes_, [&](auto read) {
    const auto read_part = [read, start](std::size_t i) { return read(start + i); };
    roster.size() <= most_ranks_to_sift ? sift(read_part, roster)
                                        : count_and_place(read_part, roster);
  });
}

template <class Read> void SortedList::sift(Read read, const team::Roster& roster) {
  std::uint64_t* const offsets = offsets_.get();
  std::uint32_t* const positions = positions_.get();
  const auto count = static_cast<std::uint32_t>(size_);
  std::uint32_t placed = 0;
  for (int step = 1; step <= roster.size(); ++step) {
    const int rank = (roster.rank + step) % roster.size();
    const std::uint32_t first = placed;
    for (std::uint32_t i = 0; i != count; ++i) {
      const Address address = read(i);
      offsets[placed] = address.offset;
      positions[placed] = i;
      placed += address.rank == rank ? 1 : 0;
    }
    if (placed != first) {
      shares_.push_back({rank, first, placed - first});
    }
  }
}

template <class Read> void SortedList::count_and_place(Read read, const team::Roster& roster) {
  // By rank, and all 0 between calls. So a short list costs no more in a large team.
  thread_local std::vector<std::uint32_t> scratch;
  scratch.resize(std::max(scratch.size(), roster.count())); // after this nothing throws
  std::uint32_t* const next = scratch.data();
  const auto count = static_cast<std::uint32_t>(size_);
  for (std::uint32_t i = 0; i != count; ++i) {
    if (const int rank = read(i).rank; next[rank]++ == 0) [[unlikely]] {
      shares_.push_back({rank, 0, 0});
    }
  }
  std::sort(shares_.begin(), shares_.end(), [own = roster.rank](Share one, Share other) {
    return std::pair{one.rank <= own, one.rank} < std::pair{other.rank <= own, other.rank};
  });
  std::uint32_t placed = 0;
  for (Share& share : shares_) {
    share = {share.rank, placed, std::exchange(next[share.rank], placed)};
    placed += share.count;
  }
  std::uint64_t* const offsets = offsets_.get();
  std::uint32_t* const positions = positions_.get();
  for (std::uint32_t i = 0; i != count; ++i) {
    const Address address = read(i);
    const std::uint32_t place = next[address.rank]++;
    offsets[place] = address.offset;
    positions[place] = i;
  }
  for (const Share& share : shares_) {
    next[share.rank] = 0;
  }
}

void SortedList::note_extents() noexcept {
  for (Share& share : shares_) {
    const std::uint64_t* const first = offsets_.get() + share.first;
    share.highest =
        static_cast<std::uint32_t>(std::max_element(first, first + share.count) - offsets_.get());
  }
}

Scattered SortedList::elements(const Share& share, const ListOperation& operation) const noexcept {
  const transport::wire::WordKind uses{operation.action, operation.type, operation.op, 0};
  const std::size_t stride = operation.one_operand ? 0 : element_bytes_;
  return {.count = share.count,
          .size = element_bytes_,
          .offsets = reinterpret_cast<const std::byte*>(offsets_.get() + share.first),
          .positions = positions_.get() + share.first,
          .source = uses.has_source() && !operation.source.empty()
                        ? operation.source.data() + start_ * stride
                        : nullptr,
          .expected = operation.action == Action::compare_swap
                          ? operation.expected.data() + start_ * stride
                          : nullptr,
          .operand_stride = stride,
          .result =
              uses.has_result() ? operation.result.data() + start_ * element_bytes_ : nullptr};
}

template <class... Parts> void ListCheck::reject(ErrorCode code, const Parts&... parts) const {
  fail(code, call, " of a list on ", window.title(), ": ", parts...);
}

void ListCheck::buffers(const ListOperation& operation) const {
  const std::size_t count = operation.targets.size();
  const std::size_t bytes = operation.element_bytes;
  const Operation one{.action = operation.action,
                      .bytes = bytes,
                      .expected = &operation, // any, since the real ones are checked below
                      .type = operation.type,
                      .op = operation.op};
  const Transfer transfer{one};
  if (operation.action > Action::compare_swap) {
    reject(ErrorCode::invalid_argument, "there is no such action");
  }
  if (transfer.is_atomic()) {
    check_elements(window, segments, one);
  }
  if (bytes == 0 || (transfer.is_atomic() && bytes != transfer.element())) {
    reject(ErrorCode::invalid_argument, "an element cannot have ", bytes, " bytes");
  }
  const auto check = [&](const char* name, ByteSpan buffer, std::size_t wanted) {
    if (buffer.size() % bytes != 0 || buffer.size() / bytes != wanted) {
      reject(ErrorCode::invalid_argument, "the list has ", count, " locations, but the ", name,
             " has ", buffer.size() / bytes, " elements");
    }
    if (buffer.data() == nullptr && wanted != 0) {
      reject(ErrorCode::invalid_argument, "the ", name, " is a null pointer");
    }
  };
  if (transfer.has_source()) {
    check("source", operation.source, operation.one_operand ? 1 : count);
  }
  if (operation.action == Action::compare_swap) {
    check("span of expected values", operation.expected, operation.one_operand ? 1 : count);
  }
  if (transfer.has_result()) {
    check("result", operation.result, count);
  }
}

void ListCheck::location(std::size_t position, Address address, std::size_t element_bytes) const {
  if (!roster.has(address.rank)) {
    reject(ErrorCode::invalid_argument, "location ", position, " names rank ", address.rank,
           ", in a team of ", roster.size());
  }
  if (const std::uint64_t limit = segments.limit(address.rank);
      !fits(address.offset, element_bytes, limit)) {
    reject(ErrorCode::out_of_range, "at location ", position, ", ",
           window.vocabulary.excess(address.offset, element_bytes, limit, address.rank));
  }
}

void ListCheck::locations(const LocationList& list, std::size_t element_bytes) const {
  if (const auto* const prepared = prepared_form(list)) {
    const SortedList& sorted = **prepared;
    if (sorted.element_bytes() != element_bytes) {
      reject(ErrorCode::invalid_argument, "it was prepared for elements of ",
             sorted.element_bytes(), " bytes, not ", element_bytes);
    }
    for (const SortedList::Share& share : sorted.shares()) {
      location(sorted.position(share.highest), {share.rank, sorted.offset(share.highest)},
               element_bytes);
    }
    return;
  }
  if (list.data() == nullptr && list.size() != 0) {
    reject(ErrorCode::invalid_argument, "the locations are a null pointer");
  }
  // Where the segments differ in size, every location takes the long way.
  const std::uint64_t common = segments.sizes.is_uniform() ? segments.limit(0) : 0;
  const std::uint64_t starts = common >= element_bytes ? common - element_bytes + 1 : 0;
  const auto ranks = static_cast<unsigned>(roster.size());
  with_reader(list, element_bytes, [&, count = list.size()](auto read) {
    for (std::size_t i = 0; i != count; ++i) {
      if (const Address address = read(i);
          static_cast<unsigned>(address.rank) >= ranks || address.offset >= starts) [[unlikely]] {
        location(i, address, element_bytes);
      }
    }
  });
}

std::shared_ptr<const SortedList> ListCheck::sorted(const LocationList& list,
                                                    std::size_t element_bytes) const {
  if (element_bytes == 0) {
    reject(ErrorCode::invalid_argument, "an element cannot have 0 bytes");
  }
  if (list.size() > SortedList::longest) {
    reject(ErrorCode::limit_exceeded, "it has ", list.size(), " locations, and at most ",
           SortedList::longest, " can be prepared or belong to one request");
  }
  locations(list, element_bytes);
  if (const auto* const prepared = prepared_form(list)) {
    return *prepared;
  }
  auto made = std::make_shared<SortedList>(element_bytes);
  made->sort(list, 0, list.size(), roster);
  made->note_extents();
  return made;
}

} // namespace detail
} // namespace farside
