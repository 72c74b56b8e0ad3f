// Atomics, waits and locks.

#include "offload/stop.hpp"
#include "shmem/fixture.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace farside::test {
namespace {

template <class T> void try_every_atomic() {
  const Block<T> block{3};
  T* const word = block.at(1);
  const int pe = next_rank();
  shmem_atomic_set(word, 12, pe);
  shmem_fence();
  EXPECT_EQ(shmem_atomic_fetch_add(word, static_cast<T>(-2), pe), 12);
  EXPECT_EQ(shmem_atomic_fetch_inc(word, pe), 10);
  EXPECT_EQ(shmem_atomic_fetch_and(word, 9, pe), 11);
  EXPECT_EQ(shmem_atomic_fetch_or(word, 3, pe), 9);
  EXPECT_EQ(shmem_atomic_fetch_xor(word, 6, pe), 11);
  EXPECT_EQ(shmem_atomic_compare_swap(word, 1, 2, pe), 13);
  EXPECT_EQ(shmem_atomic_compare_swap(word, 13, 20, pe), 13);
  EXPECT_EQ(shmem_atomic_swap(word, 7, pe), 20);
  std::vector<T> old(4);
  shmem_atomic_and(word, 6, pe);
  shmem_fence();
  shmem_atomic_fetch_or_nbi(&old[0], word, 8, pe);
  shmem_fence();
  shmem_atomic_compare_swap_nbi(&old[1], word, 14, 3, pe);
  shmem_fence();
  shmem_atomic_swap_nbi(&old[2], word, 40, pe);
  shmem_fence();
  shmem_atomic_xor(word, 1, pe);
  shmem_fence();
  shmem_atomic_fetch_nbi(&old[3], word, pe);
  shmem_barrier_all();
  EXPECT_EQ(old, (std::vector<T>{6, 14, 3, 41}));
  EXPECT_EQ(block.copy(), (std::vector<T>{0, 41, 0}));
}

TEST(Atomics, ComputeOnBothSizes) {
  try_every_atomic<int>();
  try_every_atomic<long>();
  const Block<double> real;
  shmem_atomic_set(real.at(), -0.25, next_rank());
  shmem_quiet();
  EXPECT_EQ(shmem_atomic_swap(real.at(), 3.5, next_rank()), -0.25);
  EXPECT_EQ(shmem_atomic_fetch(real.at(), next_rank()), 3.5);
}

TEST(Atomics, LoseNoUpdateFromThreadsOnContextsOfTheirOwnAndOnTheDefault) {
  static long counter;
  constexpr long each = 200;
  std::atomic<long> drawn = 0;
  in_threads(3, [&](std::size_t thread) {
    shmem_ctx_t context = SHMEM_CTX_DEFAULT;
    ASSERT_TRUE(thread == 0 || shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
    for (long turn = 0; turn < each; ++turn) {
      drawn += shmem_atomic_fetch_inc(context, &counter, 0);
    }
    if (thread != 0) {
      shmem_ctx_destroy(context);
    }
  });
  const long total = 3 * each * rank_count();
  EXPECT_EQ(mpi_sum(drawn), total * (total - 1) / 2);
  shmem_atomic_set(&counter, 0L, my_rank()); // for --gtest_repeat
}

TEST(Waits, CompareWithTheSignOfTheirType) {
  const Block<short> signed_one;
  const Block<unsigned> unsigned_one;
  shmem_p(signed_one.at(), -1, next_rank());
  shmem_p(unsigned_one.at(), ~0U, next_rank());
  shmem_wait_until(signed_one.at(), SHMEM_CMP_LT, 0);
  shmem_wait_until(unsigned_one.at(), SHMEM_CMP_GT, 1);
  std::vector<int> results;
  for (const int comparison :
       {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE}) {
    results.push_back(shmem_test(signed_one.at(), comparison, -1));
    results.push_back(shmem_test(signed_one.at(), comparison, 0));
  }
  EXPECT_EQ(results, (std::vector{1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1}));
}

// It makes no call while it looks, so that another thread stores, as ThreadSanitizer needs.
template <class Integer> void watch_puts() {
  constexpr std::size_t count = 4; // the later ones of a run travel in another form
  const Block<Integer> flags{count};
  for (std::size_t index = 0; index != count && my_rank() == 0; ++index) {
    shmem_p(flags.at(index), Integer{-1}, last_rank());
  }
  shmem_quiet();
  for (std::size_t index = count; index != 0 && my_rank() == last_rank(); --index) {
    Integer seen = 0;
    spin_until([&] { return (seen = std::atomic_ref{*flags.at(index - 1)}.load()) != 0; });
    EXPECT_EQ(seen, -1);
  }
}

TEST(Waits, SeeAPutOfAWordAsOneStore) {
  watch_puts<short>();
  watch_puts<int>();
  watch_puts<long>();
}

TEST(Waits, WatchAllAnyOrSomeOfThoseThatAreNotExcluded) {
  const Block flags{5};
  const std::vector excluded{0, 1, 0, 1, 0};
  const Longs values{1, 2, 0, 4, 5};
  for (const std::size_t index : {0U, 1U, 4U}) {
    shmem_atomic_set(flags.at(index), values[index], next_rank());
  }
  shmem_wait_until_all_vector(flags.at(), 5, excluded.data(), SHMEM_CMP_EQ, values.data());
  shmem_barrier_all();
  EXPECT_EQ(shmem_test_all_vector(flags.at(), 5, nullptr, SHMEM_CMP_EQ, values.data()), 0);
  std::vector<std::size_t> indices(5);
  indices.resize(
      shmem_wait_until_some(flags.at(), 5, indices.data(), excluded.data(), SHMEM_CMP_GT, 0));
  EXPECT_EQ(indices, (std::vector<std::size_t>{0, 4}));
  std::set<std::size_t> found;
  for (int call = 0; call < 200; ++call) {
    found.insert(shmem_wait_until_any(flags.at(), 5, nullptr, SHMEM_CMP_GT, 0));
  }
  EXPECT_EQ(found, (std::set<std::size_t>{0, 1, 4}));
  EXPECT_EQ(shmem_test_any(flags.at(), 5, nullptr, SHMEM_CMP_GT, 5), SIZE_MAX);

  const std::vector none(5, 1);
  EXPECT_EQ(shmem_wait_until_any(flags.at(), 5, none.data(), SHMEM_CMP_EQ, 9), SIZE_MAX);
  EXPECT_EQ(shmem_wait_until_some(flags.at(), 5, indices.data(), none.data(), SHMEM_CMP_EQ, 9), 0U);
  EXPECT_EQ(shmem_test_all(flags.at(), 0, nullptr, SHMEM_CMP_EQ, 9), 1);
}

TEST(Locks, ExcludeAndCompleteWhatTheyGuard) {
  constexpr std::size_t count = 8; // with homes on several PEs
  constexpr long rounds = 15;
  const Block locks{count};
  const Block totals{count};
  in_threads(2, [&](std::size_t thread) {
    for (std::size_t turn = 0; turn < count * rounds; ++turn) {
      const std::size_t which = turn / rounds;
      if (thread == 0 || turn % 3 != 0) {
        shmem_set_lock(locks.at(which));
      } else {
        spin_until([&] { return shmem_test_lock(locks.at(which)) == 0; });
      }
      shmem_p(totals.at(which), shmem_g(totals.at(which), last_rank()) + 1, last_rank());
      shmem_clear_lock(locks.at(which));
    }
  });
  shmem_barrier_all();
  EXPECT_EQ(totals.copy(), Longs(count, my_rank() == last_rank() ? 2 * rounds * rank_count() : 0));
  EXPECT_EQ(locks.copy(), Longs(count, 0));
}

TEST(Locks, AreGrantedInTheOrderOfAsking) {
  static long lock;
  const Block place;
  if (my_rank() == 0) {
    shmem_set_lock(&lock);
  }
  shmem_barrier_all();
  // From the last PE down. Each asks once the one before it stands in the queue, which shows in the
  // variable of the one before that.
  const auto is_followed = [&](int pe) {
    return shmem_atomic_fetch(reinterpret_cast<int*>(&lock) + 1, pe) != 0;
  };
  const auto before = [](int pe) { return (pe + 1) % rank_count(); };
  if (my_rank() != last_rank()) {
    spin_until([&] { return is_followed(before(before(my_rank()))); });
  }
  if (my_rank() != 0) {
    EXPECT_EQ(shmem_test_lock(&lock), 1);
    shmem_set_lock(&lock);
  }
  EXPECT_EQ(shmem_atomic_fetch_inc(place.at(), 0), (rank_count() - my_rank()) % rank_count());
  shmem_clear_lock(&lock);
}

TEST(Locks, AreFreeForWhoeverHearsOfTheirRelease) {
  const Block locks{40};
  const Block turn;
  for (long round = 0; round < 80; ++round) {
    if (round % rank_count() == my_rank()) {
      shmem_wait_until(turn.at(), SHMEM_CMP_EQ, round);
      long* const lock = locks.at(static_cast<std::size_t>(round / 2));
      ASSERT_EQ(shmem_test_lock(lock), 0);
      shmem_clear_lock(lock);
      shmem_atomic_set(turn.at(), round + 1, next_rank());
    }
  }
}

TEST(Card, ServesTransfersAtomicsSignalsAndLocksWhileTheOthersAreStopped) {
  static Word global;
  const Block<Word> words{1000};
  const Block locks{8};
  const auto work = [&] {
    const Words data = pattern(1, 999);
    const int pe = last_rank();
    shmem_put_signal(words.at(), data.data(), data.size(), words.at(999), 1, SHMEM_SIGNAL_ADD, pe);
    shmem_atomic_add(&global, 5, pe);
    shmem_atomic_fetch_xor(&global, 0, pe);
    for (long& lock : locks.all()) {
      shmem_set_lock(&lock);
      shmem_clear_lock(&lock);
    }
    shmem_quiet();
    EXPECT_EQ(shmem_g(words.at(998), pe), data.back());
  };
  if (my_rank() == 0) {
    work(); // the first contacts
  }
  with_others_stopped([&] { EXPECT_GE(traffic_of(native(), work).network_atomic.operations, 3U); });
  shmem_barrier_all();
  EXPECT_EQ(global, my_rank() == last_rank() ? 10U : 0U);
  EXPECT_EQ(shmem_signal_fetch(words.at(999)), my_rank() == last_rank() ? 2U : 0U);
}

} // namespace
} // namespace farside::test
