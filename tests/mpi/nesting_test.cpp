// A datatype costs what its description does, however deep it is and however many elements it has.

#include "mpi/support.hpp"

#include <numeric>

#include <sys/resource.h>

namespace farside::test {
namespace {

/// The most memory that this process has ever held.
long peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

/// `levels` of `wrap`, each around the one before.
template <class Wrap> Type nest(MPI_Datatype innermost, int levels, Wrap wrap) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_dup(innermost, &type);
  for (int level = 1; level <= levels; ++level) {
    const Type inner{type};
    wrap(level, inner, &type);
  }
  MPI_Type_commit(&type);
  return Type{type};
}

void join(MPI_Datatype first, MPI_Datatype second, int count, MPI_Aint place, MPI_Datatype* both) {
  const std::array lengths{1, count};
  const std::array<MPI_Aint, 2> places{0, place};
  const std::array members{first, second};
  MPI_Type_create_struct(2, lengths.data(), places.data(), members.data(), both);
}

class Nesting : public testing::Test {
protected:
  Nesting() {
    std::iota(window.local<int>().begin(), window.local<int>().end(), 0);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, window);
  }

  /// Where the first `count` ints of the type lie, found by a put to this rank's own segment.
  std::vector<int> places_of(MPI_Datatype type, int count) {
    std::vector<int> marks(static_cast<std::size_t>(count));
    std::iota(marks.begin(), marks.end(), -count);
    const long before = peak_megabytes();
    EXPECT_EQ(MPI_Put(marks.data(), count, MPI_INT, my_rank(), 0, 1, type, window), MPI_SUCCESS);
    MPI_Win_fence(0, window);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) // which keep freed memory
    EXPECT_LT(peak_megabytes() - before, 32);
#endif
    (void)before;
    std::vector<int> places(marks.size(), -1);
    for (int place = 0; const int value : window.local<int>()) {
      if (value < 0) {
        places.at(marks.size() - static_cast<std::size_t>(-value)) = place;
      }
      ++place;
    }
    return places;
  }

  TestWindow window{Memory::allocated, 1 << 20};
};

TEST_F(Nesting, TwentyThousandLevels) {
  const Type deep = nest(make_type(MPI_Type_vector, 2, 1, 3, MPI_INT), 20'000,
                         [](int level, MPI_Datatype inner, MPI_Datatype* outer) {
                           const MPI_Aint place = 4;
                           level % 2 == 0
                               ? MPI_Type_contiguous(1, inner, outer)
                               : MPI_Type_create_hindexed_block(1, 1, &place, inner, outer);
                         });
  EXPECT_EQ(places_of(deep, 2), (std::vector{10'000, 10'003}));
}

TEST_F(Nesting, AStructGrownMemberByMember) {
  constexpr int members = 10'000;
  const auto place_of = [](int member) { return 3 * member + member % 2; };
  const Type grown =
      nest(MPI_INT, members - 1, [&](int level, MPI_Datatype inner, MPI_Datatype* outer) {
        join(inner, MPI_INT, 1, 4L * place_of(level), outer);
      });
  std::vector<int> expected;
  expected.reserve(members);
  for (int member = 0; member < members; ++member) {
    expected.push_back(place_of(member));
  }
  EXPECT_EQ(places_of(grown, members), expected);
}

TEST_F(Nesting, AHeaderBeforeMillionsOfRecords) {
  const std::array lengths{1, 2};
  const std::array places{0, 2};
  const Type fields = make_type(MPI_Type_indexed, 2, lengths.data(), places.data(), MPI_INT);
  const Type record = make_type(MPI_Type_create_resized, MPI_Datatype{fields}, 0, 20);
  const Type file = make_type(join, MPI_INT, MPI_Datatype{record}, 8'000'000, 8);
  EXPECT_EQ(places_of(file, 8), (std::vector{0, 2, 4, 5, 7, 9, 10, 12}));
}

// Open MPI gives each occurrence of a type a handle of its own, and only its internals tell.
#if !defined(OPEN_MPI) || defined(HAS_INTERNALS)
TEST_F(Nesting, ATypeThatOccursTwiceOnEachLevel) {
  const Type doubled = nest(MPI_INT, 36, [](int level, MPI_Datatype inner, MPI_Datatype* outer) {
    join(inner, inner, 1, MPI_Aint{2} << level, outer);
  });
  EXPECT_EQ(places_of(doubled, 3), (std::vector{0, 1, 2}));
}
#endif

TEST_F(Nesting, TooManyDimensionsAreRefused) {
  const Type deep = nest(MPI_CHAR, 40, [](int level, MPI_Datatype inner, MPI_Datatype* outer) {
    MPI_Type_create_hvector(2, 1, 3 + level % 2 * 2, inner, outer);
  });
  EXPECT_TRUE(fails(
      MPI_ERR_TYPE, [&] { return MPI_Put("a", 1, MPI_CHAR, 0, 0, 1, deep, window); },
      "more than 32 dimensions"));
}

} // namespace
} // namespace farside::test
