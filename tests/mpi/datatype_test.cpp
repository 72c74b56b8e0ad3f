// Derived datatypes. The host's MPI_Pack and MPI_Unpack say what is right.

#include "mpi/support.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace farside::test {
namespace {

using Ints = std::vector<int>;

/// Random types of MPI_INT in which no two elements overlap, from every constructor.
class TypeMaker {
public:
  explicit TypeMaker(unsigned seed) : random_{seed} {}

  Type make(int depth) {
    if (depth == 0) {
      return make_type(MPI_Type_dup, MPI_INT);
    }
    const Type inner = make(depth - 1);
    const Type owner = tight(inner);
    MPI_Datatype old = owner;
    const MPI_Aint extent = span_of(old).second;
    const int length = between(1, 3);
    const int stride = (length + between(0, 2)) * (between(0, 1) == 0 ? 1 : -1);
    const Ints lengths{between(1, 2), between(0, 2), 2};
    Ints places{-3, 0, 2};
    std::shuffle(places.begin(), places.end(), random_);
    const std::vector<MPI_Aint> bytes{places[0] * extent, places[1] * extent, places[2] * extent};
    const std::vector<MPI_Datatype> members{old, old, MPI_INT};
    const std::vector<MPI_Aint> member_bytes{0, 3 * extent, span_of(old).first - 12};
    const int order = between(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    switch (between(0, 10)) {
    case 0: return make_type(MPI_Type_contiguous, length, old);
    case 1: return make_type(MPI_Type_vector, between(1, 3), length, stride, old);
    case 2: return make_type(MPI_Type_create_hvector, 2, length, stride * extent, old);
    case 3: return make_type(MPI_Type_indexed, 3, lengths.data(), places.data(), old);
    case 4: return make_type(MPI_Type_create_hindexed, 3, lengths.data(), bytes.data(), old);
    case 5: return make_type(MPI_Type_create_indexed_block, 3, 2, places.data(), old);
    case 6: return make_type(MPI_Type_create_hindexed_block, 3, 1, bytes.data(), old);
    case 7: // whose extent would otherwise come from the resized members alone
      return tight(make_type(MPI_Type_create_struct, 3, lengths.data(), member_bytes.data(),
                             members.data()));
    case 8:
      return make_type(MPI_Type_create_subarray, 2, Ints{3, 4}.data(), Ints{2, length}.data(),
                       Ints{between(0, 1), 1}.data(), order, old);
    case 9: return darray(old, order);
    default: return make_type(MPI_Type_create_resized, old, MPI_Aint{-8}, -extent - 4);
    }
  }

  /// The lowest byte of one item, and how far its bytes reach from there.
  static std::pair<MPI_Aint, MPI_Aint> span_of(MPI_Datatype type) {
    std::pair<MPI_Aint, MPI_Aint> span;
    MPI_Type_get_true_extent(type, &span.first, &span.second);
    return span;
  }

private:
  int between(int low, int high) { return std::uniform_int_distribution{low, high}(random_); }

  static Type tight(MPI_Datatype type) {
    return make_type(MPI_Type_create_resized, type, span_of(type).first, span_of(type).second);
  }

  Type darray(MPI_Datatype old, int order) {
    const Ints sizes{between(5, 8), 4, 2};
    const Ints ways{MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE};
    const Ints blocks{between(0, 1) == 0 ? MPI_DISTRIBUTE_DFLT_DARG : 2,
                      between(0, 1) == 0 ? MPI_DISTRIBUTE_DFLT_DARG : 3, MPI_DISTRIBUTE_DFLT_DARG};
    return make_type(MPI_Type_create_darray, 6, between(0, 5), 3, sizes.data(), ways.data(),
                     blocks.data(), Ints{3, 2, 1}.data(), order, old);
  }

  std::mt19937 random_;
};

/// Room for two items of a type, and where in it the type's origin is.
struct Room {
  explicit Room(MPI_Datatype type) {
    const auto [lowest, reach] = TypeMaker::span_of(type);
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower_bound, &extent);
    origin = static_cast<std::size_t>(std::max<MPI_Aint>(0, -lowest - std::min(extent, 0L)));
    ints = (origin + static_cast<std::size_t>(std::abs(lowest) + reach + std::abs(extent))) / 4;
    MPI_Type_size(type, &elements);
    elements = 2 * elements / 4;
  }

  std::size_t origin = 0;
  std::size_t ints = 0;
  int elements = 0;
};

/// `background`, with `values` laid out in it as two items of `type`.
Ints unpacked(const Ints& values, MPI_Datatype type, int background) {
  const Room room{type};
  Ints memory(room.ints, background);
  int position = 0;
  MPI_Unpack(values.data(), room.elements * 4, &position, memory.data() + room.origin / 4, 2, type,
             MPI_COMM_SELF);
  return memory;
}

class Datatypes : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Datatypes, testing::ValuesIn(all_memories), name_of);

TEST_P(Datatypes, RandomOnesAgreeWithTheHost) {
  const TestWindow window{GetParam(), 4 << 20};
  const int target = next_rank();
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
  const auto first_seed = static_cast<unsigned>(1000 * my_rank() + 100 * int(GetParam()));
  for (unsigned seed = first_seed; seed < first_seed + 30; ++seed) {
    SCOPED_TRACE(seed);
    const Type type = TypeMaker{seed}.make(1 + static_cast<int>(seed % 3));
    const Room room{type};
    const int size = static_cast<int>(room.ints);
    const MPI_Aint start = window.at(target);
    const MPI_Aint origin = window.at(target, room.origin);
    Ints values(static_cast<std::size_t>(room.elements));
    std::iota(values.begin(), values.end(), 1);
    Ints seen(room.ints, -1);

    MPI_Put(seen.data(), size, MPI_INT, target, start, size, MPI_INT, window);
    MPI_Win_flush(target, window);
    MPI_Put(values.data(), room.elements, MPI_INT, target, origin, 2, type, window);
    MPI_Win_flush(target, window);
    MPI_Get(seen.data(), size, MPI_INT, target, start, size, MPI_INT, window);
    MPI_Win_flush(target, window);
    EXPECT_EQ(seen, unpacked(values, type, -1));

    const Ints source = unpacked(values, type, -2);
    Ints result(room.ints, -3);
    Ints sums(values.size());
    MPI_Get_accumulate(source.data() + room.origin / 4, 2, type, result.data() + room.origin / 4, 2,
                       type, target, origin, 2, type, MPI_SUM, window);
    MPI_Win_flush(target, window);
    MPI_Get(sums.data(), room.elements, MPI_INT, target, origin, 2, type, window);
    MPI_Win_flush(target, window);
    EXPECT_EQ(result, unpacked(values, type, -3));
    std::transform(values.begin(), values.end(), values.begin(), [](int v) { return 2 * v; });
    EXPECT_EQ(sums, values);
  }
  MPI_Win_unlock(target, window);
}

TEST_P(Datatypes, OriginTargetAndResultEachHaveTheirOwn) {
  const TestWindow window{GetParam(), 6 * sizeof(int)};
  std::fill_n(window.local<int>().begin(), 6, 10);
  const Ints source{5, 0, 0, 6, 0, 0, 7};
  Ints result(4, -1);
  window.locked([&] {
    // All three types are freed before the operation ends.
    MPI_Get_accumulate(
        source.data(), 1, make_type(MPI_Type_vector, 3, 1, 3, MPI_INT), result.data(), 1,
        make_type(MPI_Type_indexed, 2, Ints{1, 2}.data(), Ints{3, 0}.data(), MPI_INT), next_rank(),
        window.at(next_rank(), 4 * sizeof(int)), 1, make_type(MPI_Type_vector, 3, 1, -2, MPI_INT),
        MPI_SUM, window);
  });
  EXPECT_EQ(window.contents<int>(), (Ints{17, 10, 16, 10, 15, 10}));
  EXPECT_EQ(result, (Ints{10, 10, -1, 10}));
}

TEST_P(Datatypes, BottomTakesAbsoluteAddresses) {
  const TestWindow window{GetParam(), 16};
  Words apart{1, 2, 3};
  std::array<MPI_Aint, 2> addresses{};
  MPI_Get_address(&apart[2], addresses.data());
  MPI_Get_address(apart.data(), &addresses[1]);
  const Type both = make_type(MPI_Type_create_hindexed_block, 2, 1, addresses.data(), MPI_INT64_T);
  const Type one = make_type(MPI_Type_create_hindexed_block, 1, 1, addresses.data(), MPI_INT64_T);
  window.locked([&] {
    MPI_Put(MPI_BOTTOM, 1, both, next_rank(), window.at(next_rank()), 2, MPI_INT64_T, window);
  });
  EXPECT_EQ(window.contents(), (Words{3, 1}));
  window.locked([&] {
    MPI_Get(MPI_BOTTOM, 1, one, next_rank(), window.at(next_rank(), 8), 1, MPI_INT64_T, window);
  });
  EXPECT_EQ(apart, (Words{1, 2, 1}));
}

TEST(Datatype, TheReceivingSideMayHaveRoomToSpare) {
  const TestWindow window{Memory::allocated, 6 * sizeof(int)};
  const Type pairs = make_type(MPI_Type_vector, 4, 2, 3, MPI_INT); // longer than the window
  const Ints three{1, 2, 3};
  Ints back(11, -1);
  window.locked([&] {
    MPI_Put(three.data(), 3, MPI_INT, next_rank(), 0, 1, pairs, window);
    MPI_Win_flush(next_rank(), window);
    MPI_Get(back.data(), 1, pairs, next_rank(), 0, 3, MPI_INT, window);
  });
  EXPECT_EQ(window.contents<int>(), (Ints{1, 2, 0, 3, 0, 0}));
  EXPECT_EQ(back, (Ints{1, 2, -1, 0, -1, -1, -1, -1, -1, -1, -1}));
}

TEST(Datatype, ThePaddingOfAPairIsNotWrittenAtTheTarget) {
  const TestWindow window{Memory::allocated, 64};
  std::fill_n(window.local<int>().begin(), 16, -1);
  const Ints two_pairs{0, 0, 5, 99, 0, 0, 6, 99}; // each 0.0, an index and padding
  window.locked([&] {
    MPI_Put(two_pairs.data(), 2, MPI_DOUBLE_INT, next_rank(), 0, 2, MPI_DOUBLE_INT, window);
    MPI_Accumulate(two_pairs.data(), 2, MPI_DOUBLE_INT, next_rank(), 32, 2, MPI_DOUBLE_INT,
                   MPI_REPLACE, window);
  });
  EXPECT_EQ(window.contents<int>(), (Ints{0, 0, 5, -1, 0, 0, 6, -1, 0, 0, 5, -1, 0, 0, 6, -1}));
}

TEST(Datatype, ThePaddingOfAPairIsNotWrittenInAResult) {
  const TestWindow window{Memory::allocated, 32};
  const Ints held{0, 0, 5, -1, 0, 0, 6, -1}; // each 0.0, an index and padding
  std::copy(held.begin(), held.end(), window.local<int>().begin());
  const Ints offered{0, 0, 3, 99, 0, 0, 8, 99};
  const Type every_other = make_type(MPI_Type_vector, 2, 1, 2, MPI_DOUBLE_INT);
  Ints one(4, 7);
  Ints two(12, 7);
  window.locked([&] {
    MPI_Fetch_and_op(offered.data(), one.data(), MPI_DOUBLE_INT, next_rank(), 0, MPI_MINLOC,
                     window);
    MPI_Get_accumulate(offered.data(), 2, MPI_DOUBLE_INT, two.data(), 1, every_other, next_rank(),
                       0, 2, MPI_DOUBLE_INT, MPI_REPLACE, window);
  });
  EXPECT_EQ(one, (Ints{0, 0, 5, 7}));
  EXPECT_EQ(two, (Ints{0, 0, 3, 7, 7, 7, 7, 7, 0, 0, 6, 7}));
  EXPECT_EQ(window.contents<int>(), (Ints{0, 0, 3, -1, 0, 0, 8, -1}));
}

TEST(Datatype, AFetchGivesAllOfTheTargetHoweverLittleIsAdded) {
  const TestWindow window{Memory::allocated, 5 * sizeof(int)};
  std::iota(window.local<int>().begin(), window.local<int>().end(), 10);
  const Type every_other = make_type(MPI_Type_vector, 3, 1, 2, MPI_INT);
  const Ints added{100, 200};
  Ints before(3, -1);
  Ints after(3, -1);
  window.locked([&] {
    MPI_Get_accumulate(added.data(), 2, MPI_INT, before.data(), 3, MPI_INT, next_rank(), 0, 1,
                       every_other, MPI_SUM, window);
    MPI_Get_accumulate(added.data(), 0, MPI_INT, after.data(), 3, MPI_INT, next_rank(), 0, 1,
                       every_other, MPI_SUM, window);
  });
  EXPECT_EQ(before, (Ints{10, 12, 14}));
  EXPECT_EQ(after, (Ints{110, 212, 14}));
}

TEST(Datatype, ThousandsLiveAtOnceAndHandlesAreReused) {
  constexpr std::size_t count = 3000;
  const TestWindow window{Memory::allocated, 8 * (count + 1)};
  const Words mine = pattern(0, count + 1);
  std::copy(mine.begin(), mine.end(), window.local().begin());
  for (const bool backwards : {false, true}) {
    std::vector<MPI_Datatype> types(count);
    Words seen(2 * count);
    const auto stride = [&](std::size_t i) { return backwards ? count - i : i + 1; };
    window.locked([&] {
      for (std::size_t i = 0; i < count; ++i) {
        MPI_Type_vector(2, 1, static_cast<int>(stride(i)), MPI_INT64_T, &types[i]);
        MPI_Type_commit(&types[i]);
        MPI_Get(&seen[2 * i], 2, MPI_INT64_T, next_rank(), 0, 1, types[i], window);
      }
      for (std::size_t i = 0; i < count; ++i) {
        MPI_Type_free(&types[i]);
      }
    });
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_EQ(seen[2 * i + 1], mine[stride(i)]) << i;
    }
  }
}

#if MPI_VERSION >= 4
TEST(Datatype, LargeCountForms) {
  MPI_Win window = MPI_WIN_NULL;
  int* base = nullptr;
  MPI_Win_allocate_c(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  const std::array<MPI_Count, 2> sizes{4, 4};
  const std::array<MPI_Count, 2> subsizes{2, 1};
  const std::array<MPI_Count, 2> starts{1, 2};
  const Type column = make_type(MPI_Type_create_subarray_c, 2, sizes.data(), subsizes.data(),
                                starts.data(), MPI_ORDER_C, MPI_INT);
  const Type vector = make_type(MPI_Type_vector_c, 2, 1, 4, MPI_INT);
  const Ints two{3, 4};
  Ints seen(8);
  std::array<MPI_Request, 4> requests{};
  const int to = next_rank();
  MPI_Win_lock_all(0, window);
  MPI_Put_c(two.data(), 2, MPI_INT, to, 0, 1, column, window);
  MPI_Rput_c(two.data(), 2, MPI_INT, to, 0, 2, MPI_INT, window, requests.data());
  MPI_Win_flush(to, window);
  MPI_Accumulate_c(two.data(), 2, MPI_INT, to, 6, 1, vector, MPI_SUM, window);
  MPI_Raccumulate_c(two.data(), 2, MPI_INT, to, 6, 1, vector, MPI_SUM, window, &requests[1]);
  MPI_Get_accumulate_c(two.data(), 2, MPI_INT, seen.data(), 2, MPI_INT, to, 0, 1, column, MPI_SUM,
                       window);
  MPI_Rget_accumulate_c(two.data(), 2, MPI_INT, &seen[2], 2, MPI_INT, to, 0, 1, column, MPI_SUM,
                        window, &requests[2]);
  MPI_Win_flush(to, window);
  MPI_Get_c(&seen[4], 2, MPI_INT, to, 0, 1, column, window);
  MPI_Rget_c(&seen[6], 2, MPI_INT, to, 0, 2, MPI_INT, window, &requests[3]);
  std::array<MPI_Status, 4> statuses{};
  MPI_Waitall(4, requests.data(), statuses.data());
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  constexpr MPI_Count huge = MPI_Count{1} << 62;
  EXPECT_TRUE(fails(
      MPI_ERR_COUNT, [&] { return MPI_Put_c(base, huge, MPI_INT, to, 0, huge, MPI_INT, window); },
      "overflow"));
  MPI_Win_unlock_all(window);
  EXPECT_EQ(seen, (Ints{9, 12, 12, 16, 15, 20, 3, 4}));
  MPI_Win_free(&window);
}
#endif

} // namespace
} // namespace farside::test
