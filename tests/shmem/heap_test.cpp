// With SHMEM_SYMMETRIC_SIZE=8M.

#include "shmem/fixture.hpp"

#include <cstring>

namespace farside::test {
namespace {

constexpr std::size_t heap_size = std::size_t{8} << 20;

TEST(SymmetricHeap, HandsOutAllOfItsSizeAndThenNullOnEveryPe) {
  void* const all = shmem_malloc(heap_size);
  ASSERT_NE(all, nullptr);
  const CapturedStderr errors;
  EXPECT_EQ(shmem_malloc(1), nullptr);
  EXPECT_EQ(shmem_calloc(SIZE_MAX / 2, 4), nullptr);
  EXPECT_EQ(shmem_realloc(all, heap_size + 1), nullptr);
  EXPECT_EQ(shmem_align(48, 1), nullptr);
  EXPECT_EQ(shmem_malloc(0), nullptr);
  EXPECT_EQ(occurrences(errors.text(), "SHMEM_SYMMETRIC_SIZE"), my_rank() == 0 ? 3U : 0U);
  EXPECT_EQ(occurrences(errors.text(), "shmem_align gives NULL"), my_rank() == 0 ? 1U : 0U);
  shmem_free(all);
}

TEST(SymmetricHeap, AlignsAndZeroes) {
  void* const first = shmem_malloc_with_hints(100, SHMEM_MALLOC_ATOMICS_REMOTE);
  void* const aligned = shmem_align(std::size_t{2} << 20, 8);
  ASSERT_NE(aligned, nullptr);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned) % (2U << 20), 0U);
  std::memset(first, 1, 100);
  shmem_free(first);
  const Block<char> again{100};
  EXPECT_EQ(again.at(), first);
  EXPECT_EQ(again.copy(), std::vector<char>(100));
  shmem_free(aligned);
}

TEST(SymmetricHeap, ReallocatesWithWhatIsOnItsWay) {
  auto* words = static_cast<long*>(shmem_realloc(nullptr, 64));
  void* const obstacle = shmem_malloc(1);
  shmem_p(&words[7], 70 + my_rank(), next_rank());
  const long* const before = words;
  words = static_cast<long*>(shmem_realloc(words, 5 << 20));
  EXPECT_NE(words, before);
  EXPECT_EQ(shmem_g(&words[7], next_rank()), 70 + my_rank());
  EXPECT_EQ(shmem_realloc(words, 7 << 20), words) << "in place, since no copy would fit";
  EXPECT_EQ(words[7], 70 + previous_rank());
  EXPECT_EQ(shmem_realloc(words, 0), nullptr);
  shmem_free(obstacle);
}

TEST(SymmetricHeap, CompletesOperationsAsABarrierDoes) {
  static long word;
  shmem_p(&word, 1, next_rank());
  void* const block = shmem_malloc(8);
  EXPECT_EQ(word, 1);
  shmem_sync_all();
  shmem_p(&word, 2, next_rank());
  shmem_free(block);
  EXPECT_EQ(word, 2);
}

TEST(SymmetricHeap, OutlastsAnInnerStartAndServesTheOtherApis) {
  const Block<Word> words{2};
  shmem_init();
  shmem_p(words.at(0), 5, next_rank());
  shmem_finalize();
  const auto window = Window<Word>::create(native().team(MPI_COMM_WORLD), words.all());
  window.put(6, {next_rank(), 1});
  window.fence();
  EXPECT_EQ(words.copy(), (Words{5, 6}));
}

} // namespace
} // namespace farside::test
