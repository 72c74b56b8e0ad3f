// The ten data calls on predefined types, over each kind of memory.

#include "mpi/support.hpp"

#include <algorithm>
#include <complex>
#include <cstring>
#include <numeric>

namespace farside::test {
namespace {

class Data : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Data, testing::ValuesIn(all_memories), name_of);

TEST_P(Data, PutsAndGetsOfManySizes) {
  const TestWindow window{GetParam(), sizeof(Word) * 40'002};
  for (const int count : {1, 2, 9, 1000, 40'000}) {
    const auto size = static_cast<std::size_t>(count);
    const Words mine = pattern(my_rank() + count, size);
    Words back(size);
    window.locked([&] {
      const MPI_Aint at = window.at(next_rank(), 8);
      MPI_Put(mine.data(), count, MPI_INT64_T, next_rank(), at, count, MPI_INT64_T, window);
      MPI_Win_flush(next_rank(), window);
      MPI_Get(back.data(), 8 * count, MPI_BYTE, next_rank(), at, 8 * count, MPI_BYTE, window);
      MPI_Win_flush_local(next_rank(), window);
      EXPECT_EQ(back, mine);
    });
    Words expected = pattern(previous_rank() + count, size);
    expected.insert(expected.begin(), 0);
    expected.resize(window.local().size());
    EXPECT_EQ(window.contents(), expected);
  }
}

template <class T> void draw_tickets(const TestWindow& window, MPI_Datatype type) {
  constexpr int each = 50;
  std::vector<T> mine(each);
  window.local<T>()[0] = window.local<T>()[1] = window.local<T>()[2] = 0;
  window.locked([&] {
    const T one = 1;
    const T minus_two = -2;
    for (T& ticket : mine) {
      MPI_Fetch_and_op(&one, &ticket, type, 0, window.at(0), MPI_SUM, window);
      MPI_Accumulate(&minus_two, 1, type, 0, window.at(0, sizeof(T)), 1, type, MPI_SUM, window);
    }
    MPI_Win_flush(0, window);
    for (T guess = 0, found = 0, added = 0; added < 5; guess = found) {
      const T next = static_cast<T>(guess + 1);
      MPI_Compare_and_swap(&next, &guess, &found, type, 0, window.at(0, 2 * sizeof(T)), window);
      MPI_Win_flush(0, window);
      added = static_cast<T>(added + (found == guess ? 1 : 0));
    }
  });
  std::vector<T> all(mine.size() * static_cast<std::size_t>(rank_count()));
  MPI_Allgather(mine.data(), each, type, all.data(), each, type, MPI_COMM_WORLD);
  std::sort(all.begin(), all.end());
  std::vector<T> expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(all, expected);
  if (my_rank() == 0) {
    EXPECT_EQ(window.local<T>()[1], -2 * each * rank_count());
    EXPECT_EQ(window.local<T>()[2], 5 * rank_count());
  }
}

TEST_P(Data, SingleAtomicsAreAtomic) {
  const TestWindow window{GetParam(), 24};
  draw_tickets<long>(window, MPI_LONG);
  draw_tickets<int>(window, MPI_INT);
  draw_tickets<short>(window, MPI_SHORT);
}

// How ARMCI-MPI, and so NWChem, moves all its data.
TEST_P(Data, BytesMoveByAccumulatesInOrder) {
  constexpr int bytes = 8 * 5000;
  const TestWindow window{GetParam(), bytes};
  const Words mine = pattern(my_rank(), bytes / 8);
  Words back(mine.size());
  window.locked([&] {
    const MPI_Aint at = window.at(next_rank());
    MPI_Accumulate(mine.data(), bytes, MPI_BYTE, next_rank(), at, bytes, MPI_BYTE, MPI_REPLACE,
                   window);
    MPI_Get_accumulate(nullptr, 0, MPI_BYTE, back.data(), bytes, MPI_BYTE, next_rank(), at, bytes,
                       MPI_BYTE, MPI_NO_OP, window);
  });
  EXPECT_EQ(back, mine);
}

TEST_P(Data, NothingMovesForProcNullOrNoBytes) {
  const TestWindow window{GetParam(), 8};
  const Type empty = make_type(MPI_Type_contiguous, 0, MPI_INT);
  Word word = 7;
  window.locked([&] {
    MPI_Put(&word, 1, MPI_INT64_T, MPI_PROC_NULL, 0, 1, MPI_INT64_T, window);
    MPI_Get(&word, 1, MPI_INT64_T, MPI_PROC_NULL, 0, 1, MPI_INT64_T, window);
    MPI_Fetch_and_op(&word, &word, MPI_INT64_T, MPI_PROC_NULL, 0, MPI_SUM, window);
    MPI_Compare_and_swap(&word, &word, &word, MPI_INT64_T, MPI_PROC_NULL, 0, window);
    MPI_Put(nullptr, 0, MPI_INT, next_rank(), window.at(next_rank(), 8), 0, MPI_INT, window);
    MPI_Get(nullptr, 3, empty, next_rank(), window.at(next_rank()), 0, MPI_INT, window);
    MPI_Accumulate(nullptr, 0, MPI_INT, next_rank(), 0, 0, MPI_INT, MPI_SUM, window);
  });
  EXPECT_EQ(word, 7);
  EXPECT_EQ(window.contents(), Words{0});
}

TEST(Units, EachTargetScalesByItsOwn) {
  MPI_Win window = MPI_WIN_NULL;
  Word* base = nullptr;
  MPI_Win_allocate(1024, 8 * (my_rank() + 1), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  const Word mine = my_rank() + 100;
  MPI_Win_fence(0, window);
  MPI_Put(&mine, 1, MPI_INT64_T, next_rank(), 3, 1, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(base[3L * (my_rank() + 1)], previous_rank() + 100);
  MPI_Win_free(&window);
}

template <class Value, class Index> struct Pair {
  Value value;
  Index index;
  friend bool operator==(const Pair&, const Pair&) = default;
};

/// Applies each operation to each type at the next rank, and compares with plain C++.
class Arithmetic : public testing::Test {
protected:
  template <class T>
  void check(MPI_Datatype type, MPI_Op op, const std::vector<T>& held, const std::vector<T>& given,
             const std::vector<T>& expected) {
    const int count = static_cast<int>(held.size());
    std::vector<T> before(held.size());
    std::vector<T> after(held.size());
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), MPI_MODE_NOCHECK, window_);
    MPI_Accumulate(held.data(), count, type, next_rank(), 0, count, type, MPI_REPLACE, window_);
    MPI_Get_accumulate(given.data(), count, type, before.data(), count, type, next_rank(), 0, count,
                       type, op, window_);
    MPI_Get_accumulate(nullptr, 0, type, after.data(), count, type, next_rank(), 0, count, type,
                       MPI_NO_OP, window_);
    MPI_Win_unlock(next_rank(), window_);
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = 0;
    MPI_Type_get_name(type, name.data(), &length);
    EXPECT_TRUE(before == held && after == expected) << name.data() << ", operation " << op;
  }

  template <class T> void numbers(std::initializer_list<MPI_Datatype> types) {
    const auto low = static_cast<T>(-3); // the largest, if T is unsigned
    const bool is_signed = low < T{1};
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_SUM, {5, low}, {2, 4}, {7, 1});
      check<T>(type, MPI_PROD, {5, 6}, {2, 3}, {10, 18});
      check<T>(type, MPI_MIN, {5, low}, {2, 4}, {2, is_signed ? low : T{4}});
      check<T>(type, MPI_MAX, {5, low}, {2, 4}, {5, is_signed ? T{4} : low});
    }
  }

  template <class T> void logicals(std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_LAND, {1, 1, 0}, {1, 0, 0}, {1, 0, 0});
      check<T>(type, MPI_LOR, {1, 0, 0}, {1, 1, 0}, {1, 1, 0});
      check<T>(type, MPI_LXOR, {1, 0, 0}, {1, 1, 0}, {0, 1, 0});
    }
  }

  template <class T> void bits(std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_BAND, {12, 1}, {10, 1}, {8, 1});
      check<T>(type, MPI_BOR, {12, 1}, {10, 1}, {14, 1});
      check<T>(type, MPI_BXOR, {12, 1}, {10, 1}, {6, 0});
    }
  }

  template <class T> void integers(std::initializer_list<MPI_Datatype> types) {
    numbers<T>(types);
    bits<T>(types);
  }

  template <class T> void complexes(std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) {
      check<std::complex<T>>(type, MPI_SUM, {{1, 2}, {0, 1}}, {{3, 4}, {0, 1}}, {{4, 6}, {0, 2}});
      check<std::complex<T>>(type, MPI_PROD, {{1, 2}, {0, 1}}, {{3, 4}, {0, 1}},
                             {{-5, 10}, {-1, 0}});
    }
  }

  template <class Value, class Index = int> void pairs(MPI_Datatype type) {
    const std::vector<Pair<Value, Index>> held{{1, 5}, {2, 5}, {3, 5}};
    const std::vector<Pair<Value, Index>> given{{2, 4}, {2, 4}, {2, 6}};
    check(type, MPI_MINLOC, held, given, {{1, 5}, {2, 4}, {2, 6}});
    check(type, MPI_MAXLOC, held, given, {{2, 4}, {2, 4}, {3, 5}});
  }

private:
  TestWindow window_{Memory::allocated, 256};
};

TEST_F(Arithmetic, Integers) {
  integers<std::int8_t>({MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INTEGER1});
  integers<std::int16_t>({MPI_SHORT, MPI_INT16_T, MPI_INTEGER2});
  integers<std::int32_t>({MPI_INT, MPI_INT32_T, MPI_INTEGER, MPI_INTEGER4});
  integers<std::int64_t>(
      {MPI_LONG, MPI_LONG_LONG, MPI_INT64_T, MPI_INTEGER8, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  integers<std::uint8_t>({MPI_UNSIGNED_CHAR, MPI_UINT8_T});
  integers<std::uint16_t>({MPI_UNSIGNED_SHORT, MPI_UINT16_T});
  integers<std::uint32_t>({MPI_UNSIGNED, MPI_UINT32_T});
  integers<std::uint64_t>({MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T});
  bits<std::uint8_t>({MPI_BYTE, MPI_CHAR});
  logicals<std::uint8_t>({MPI_C_BOOL, MPI_CXX_BOOL, MPI_UNSIGNED_CHAR});
  logicals<std::int32_t>({MPI_LOGICAL, MPI_INT});
}

TEST_F(Arithmetic, FloatingPoint) {
  numbers<float>({MPI_FLOAT, MPI_REAL, MPI_REAL4});
  numbers<double>({MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8});
  numbers<long double>({MPI_LONG_DOUBLE});
  complexes<float>({MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8});
  complexes<double>(
      {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16});
  complexes<long double>({MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX});
}

TEST_F(Arithmetic, Pairs) {
  pairs<short>(MPI_SHORT_INT);
  pairs<int>(MPI_2INT);
  pairs<int>(MPI_2INTEGER);
  pairs<long>(MPI_LONG_INT);
  pairs<float>(MPI_FLOAT_INT);
  pairs<double>(MPI_DOUBLE_INT);
  pairs<long double>(MPI_LONG_DOUBLE_INT);
  pairs<float, float>(MPI_2REAL);
  pairs<double, double>(MPI_2DOUBLE_PRECISION);
}

TEST_F(Arithmetic, FortranTypesByPrecision) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_integer(12, &type);
  integers<std::int64_t>({type});
  MPI_Type_create_f90_real(12, MPI_UNDEFINED, &type);
  numbers<double>({type});
  MPI_Type_create_f90_complex(5, MPI_UNDEFINED, &type);
  complexes<float>({type});
}

} // namespace
} // namespace farside::test
