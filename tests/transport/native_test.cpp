// What every back end promises of writes, reads and atomics, as far as it has them.

#include "channel_fixture.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace farside::test {
namespace {

using transport::AtomicForm;
using transport::AtomicKind;

class Native : public TwoRanks {
protected:
  void SetUp() override {
    if (traits.max_transfer == 0) {
      GTEST_SKIP() << "this back end has only messages";
    }
    registration = target_backend->register_memory(memory);
    key = origin.unpack(to_target, registration->key());
    if (key == nullptr) {
      ASSERT_EQ(traits.name, "shm");
      GTEST_SKIP() << "the kernel forbids cross-memory attach";
    }
  }

  transport::RemoteMemory at(std::size_t offset) { return {to_target, *key, offset}; }
  void write(std::size_t offset, ByteSpan source) {
    post(origin, [&](auto& waiter) { return origin.channel->write(at(offset), source, waiter); });
  }
  void read(std::size_t offset, std::span<std::byte> result) {
    post(origin, [&](auto& waiter) { return origin.channel->read(at(offset), result, waiter); });
  }
  [[nodiscard]] bool holds(std::size_t offset, ByteSpan bytes) const {
    return std::memcmp(memory.data() + offset, bytes.data(), bytes.size()) == 0;
  }

  /// Checks one form of one operation against `wanted`, if the back end claims to have it.
  template <class T> int check_atomic(AtomicForm form, Op op, T expected, T wanted) {
    const AtomicKind kind{form, element_type_of<T>(), op};
    if (origin_backend->atomic_limit(kind) == 0) {
      return 0;
    }
    SCOPED_TRACE(
        text("form ", static_cast<int>(form), ", ", name_of(op), ", ", name_of(kind.type)));
    const T before[3]{1, 12, 3};
    const T after[3]{1, wanted, 3};
    const T source = 10;
    T result[2]{99, 99};
    std::memcpy(memory.data(), before, sizeof before);
    const transport::AtomicBuffers buffers{
        1, op == Op::no_op ? nullptr : reinterpret_cast<const std::byte*>(&source),
        form == AtomicForm::compare_swap ? reinterpret_cast<const std::byte*>(&expected) : nullptr,
        form == AtomicForm::update ? nullptr : reinterpret_cast<std::byte*>(result)};
    post(origin, [&](auto& waiter) {
      return origin.channel->atomic(at(sizeof(T)), kind, buffers, waiter);
    });
    settle();
    EXPECT_TRUE(holds(0, std::as_bytes(std::span{after})));
    EXPECT_EQ(result[0], form == AtomicForm::update ? T{99} : T{12});
    EXPECT_EQ(result[1], T{99});
    return 1;
  }

  template <class T> int check_atomics() {
    std::vector<std::pair<Op, T>> cases{
        {Op::sum, 22}, {Op::product, 120}, {Op::min, 10}, {Op::max, 12}, {Op::replace, 10}};
    if constexpr (std::is_integral_v<T>) {
      cases.insert(cases.end(), {{Op::bit_and, 8}, {Op::bit_or, 14}, {Op::bit_xor, 6}});
      cases.insert(cases.end(), {{Op::logical_and, 1}, {Op::logical_or, 1}, {Op::logical_xor, 0}});
    }
    int checked = check_atomic<T>(AtomicForm::fetch, Op::no_op, 0, 12) +
                  check_atomic<T>(AtomicForm::compare_swap, Op::replace, 12, 10) +
                  check_atomic<T>(AtomicForm::compare_swap, Op::replace, 11, 12);
    for (const auto& [op, wanted] : cases) {
      checked += check_atomic<T>(AtomicForm::update, op, 0, wanted) +
                 check_atomic<T>(AtomicForm::fetch, op, 0, wanted);
    }
    return checked;
  }

  static constexpr AtomicKind fetch_add{AtomicForm::fetch, ElementType::uint64, Op::sum};
  const std::size_t largest = std::min(traits.max_transfer, std::size_t{3} << 20);
  Bytes memory = Bytes(largest + 8192);
  std::unique_ptr<transport::Registration> registration;
  transport::RemoteKey* key = nullptr;
};

TEST_F(Native, AFinishedWriteIsInTheTargetsMemoryAndAReadBringsItBack) {
  for (std::size_t size = largest; size > 0; size /= 7) {
    SCOPED_TRACE(size);
    const std::size_t offset = 1 + size % 61;
    std::fill(memory.begin(), memory.end(), std::byte{0});
    const Bytes source = pattern(size, size);
    write(offset, source);
    // The origin goes first, so that a write which is finished too early is seen to be.
    ASSERT_TRUE(poll_until({&target}, [&] { return origin.poll(), origin.is_settled(); }));
    EXPECT_TRUE(holds(offset, source));
    EXPECT_EQ(memory[offset - 1] | memory[offset + size], std::byte{0});

    Bytes result(size);
    read(offset, result);
    settle();
    EXPECT_TRUE(result == source);
  }
}

TEST_F(Native, ManyAreInFlightAtOnce) {
  constexpr std::size_t count = 1000;
  const Bytes source = pattern(8 * count, 5);
  Bytes result(source.size());
  for (std::size_t i = 0; i < count; ++i) {
    write(8 * i, std::span{source}.subspan(8 * i, 8));
  }
  settle();
  for (std::size_t i = 0; i < count; ++i) {
    read(8 * i, std::span{result}.subspan(8 * i, 8));
  }
  settle();
  EXPECT_TRUE(holds(0, source));
  EXPECT_TRUE(result == source);
}

TEST_F(Native, EachRegistrationCountsFromItsOwnFirstByte) {
  const auto inner = target_backend->register_memory(std::span{memory}.subspan(4099, 100));
  key = origin.unpack(to_target, inner->key());
  const Bytes source = pattern(90, 1);
  write(10, source);
  settle();
  EXPECT_TRUE(holds(4109, source));
}

TEST_F(Native, AFurtherChannelReachesTheSameMemory) {
  Side context{*origin_backend};
  sides.push_back(&context);
  transport::Endpoint& to = context.connect(target.channel->address());
  const transport::RemoteMemory there{to, *context.unpack(to, registration->key()), 16};
  const Bytes source = pattern(4000, 2);
  post(context, [&](auto& waiter) { return context.channel->write(there, source, waiter); });
  settle();
  EXPECT_TRUE(holds(16, source));
}

TEST_F(Native, ARankReachesItsOwnMemory) {
  transport::Endpoint& self = target.connect(target.channel->address());
  const transport::RemoteMemory here{self, *target.unpack(self, registration->key()), 8};
  const Bytes source = pattern(4000, 3);
  post(target, [&](auto& waiter) { return target.channel->write(here, source, waiter); });
  settle();
  EXPECT_TRUE(holds(8, source));
}

TEST_F(Native, ASourceMayBeReadOnly) {
  const Bytes source = pattern(largest, 4);
  void* const place =
      mmap(nullptr, largest, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(place, MAP_FAILED);
  std::memcpy(place, source.data(), largest);
  ASSERT_EQ(mprotect(place, largest, PROT_READ), 0);
  write(0, {static_cast<const std::byte*>(place), largest});
  settle();
  EXPECT_TRUE(holds(0, source));
  munmap(place, largest);
}

// With a stale registration a NIC would go on using the pages that were unmapped.
TEST_F(Native, NewPagesAtAnOldAddressAreTheOnesUsed) {
  void* place = nullptr;
  for (std::size_t round = 0; round < 3; ++round) {
    const int fixed = place == nullptr ? 0 : MAP_FIXED;
    place =
        mmap(place, largest, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | fixed, -1, 0);
    ASSERT_NE(place, MAP_FAILED);
    const std::span pages{static_cast<std::byte*>(place), largest};
    read(0, pages);
    settle();
    EXPECT_TRUE(holds(0, pages));
    const Bytes source = pattern(largest, round);
    std::copy(source.begin(), source.end(), pages.begin());
    write(0, pages);
    settle();
    EXPECT_TRUE(holds(0, source));
  }
  munmap(place, largest);
}

TEST_F(Native, EveryAtomicThatIsClaimedIsRight) {
  const int checked = check_atomics<std::int8_t>() + check_atomics<std::uint16_t>() +
                      check_atomics<std::int32_t>() + check_atomics<std::uint32_t>() +
                      check_atomics<std::int64_t>() + check_atomics<std::uint64_t>() +
                      check_atomics<float>() + check_atomics<double>();
  EXPECT_EQ(checked > 0, origin_backend->atomic_limit(fetch_add) > 0);
}

TEST_F(Native, TwoRanksDrawDistinctTicketsAmidMessages) {
  if (origin_backend->atomic_limit(fetch_add) == 0) {
    GTEST_SKIP() << "this back end has no atomics";
  }
  transport::Endpoint& self = target.connect(target.channel->address());
  transport::Endpoint& to_origin = target.connect(origin.channel->address());
  const transport::RemoteMemory here{self, *target.unpack(self, registration->key()), 0};
  const std::uint64_t one = 1;
  std::vector<std::uint64_t> tickets(600);
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    const transport::AtomicBuffers buffers{1, reinterpret_cast<const std::byte*>(&one), nullptr,
                                           reinterpret_cast<std::byte*>(&tickets[i])};
    Side& side = i % 2 == 0 ? origin : target;
    post(side, [&](auto& waiter) {
      return side.channel->atomic(i % 2 == 0 ? at(0) : here, fetch_add, buffers, waiter);
    });
    if (i % 100 == 0) {
      send(target, to_origin, pattern(64, i));
    }
  }
  settle();
  EXPECT_TRUE(until([&] { return origin.received.size() == 6; }));
  const std::set<std::uint64_t> distinct(tickets.begin(), tickets.end());
  EXPECT_EQ(distinct.size(), tickets.size());
  EXPECT_EQ(*distinct.rbegin(), tickets.size() - 1);
}

} // namespace
} // namespace farside::test
