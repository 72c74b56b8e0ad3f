#include "shmem/fixture.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace farside::test {
namespace {

long initialised_global = 41;
std::array<Word, 4096> global_words;
const std::array<long, 40> constants{3, 5, 8};

TEST(Transfers, LetGoOfTheirSourceAtAnySize) {
  const Block<Word> block{300'000};
  for (const std::size_t count : {1U, 8U, 9U, 500U, 20'000U, 300'000U}) {
    Words source = pattern(my_rank(), count);
    shmem_put(block.at(), source.data(), count, next_rank());
    std::ranges::fill(source, 0);
    shmem_barrier_all();
    EXPECT_EQ(copy_of(block.all().first(count)), pattern(previous_rank(), count));
    shmem_get(source.data(), block.at(), count, next_rank());
    EXPECT_EQ(source, pattern(my_rank(), count));
    shmem_barrier_all();
  }
}

template <class T> void exchange_one(T value) {
  const Block<T> block{3};
  shmem_p(block.at(1), value, next_rank());
  shmem_quiet();
  EXPECT_EQ(shmem_g(block.at(1), next_rank()), value);
  shmem_barrier_all();
  EXPECT_EQ(block.copy(), (std::vector<T>{0, value, 0}));
}

TEST(Transfers, MoveOneElementOfEachSize) {
  exchange_one<signed char>(-3);
  exchange_one<short>(-300);
  exchange_one(1.5F);
  exchange_one(-5'000'000'000L);
  exchange_one(1 / 3.0L);
}

TEST(Transfers, ReachGlobalVariablesWithTheValuesThatTheyHad) {
  EXPECT_EQ(shmem_g(&initialised_global, next_rank()), 41);
  Words got(global_words.size());
  const Words sent = pattern(my_rank(), got.size());
  shmem_put_nbi(global_words.data(), sent.data(), sent.size(), next_rank());
  shmem_barrier_all();
  EXPECT_EQ(copy_of(global_words), pattern(previous_rank(), got.size()));
  shmem_get_nbi(got.data(), global_words.data(), got.size(), next_rank());
  const int target = next_rank();
  shmem_pe_quiet(&target, 1);
  EXPECT_EQ(got, sent);
  EXPECT_EQ(shmem_g(&constants[2], next_rank()), 8);
  EXPECT_EQ(shmem_atomic_fetch(&constants[1], next_rank()), 5);
}

TEST(Transfers, TakeLoadsAndStoresWithinANodeAndTheNetworkBeyond) {
  static long global;
  const Block heap;
  for (long* const word : {&global, heap.at()}) {
    EXPECT_EQ(shmem_ptr(word, my_rank()), word);
    *word = my_rank();
    shmem_barrier_all();
    for (int pe = 0; pe < rank_count(); ++pe) {
      const auto* const mapped = static_cast<const long*>(shmem_ptr(word, pe));
      ASSERT_EQ(mapped != nullptr, is_neighbor(pe));
      EXPECT_TRUE(mapped == nullptr || *mapped == pe);
      const Stats used = traffic_of(native(), [&] { EXPECT_EQ(shmem_g(word, pe), pe); });
      EXPECT_EQ(used.shm_batched.operations + used.cma.operations, 0U);
      EXPECT_EQ(used.network_batched.operations + used.network_native.operations,
                is_neighbor(pe) ? 0U : 1U);
    }
    shmem_barrier_all();
  }
  const long local = 0;
  EXPECT_EQ(shmem_ptr(&local, my_rank()), nullptr);
  EXPECT_FALSE(shmem_addr_accessible(&local, 0));
  EXPECT_TRUE(shmem_addr_accessible(&global, last_rank()));
  EXPECT_FALSE(shmem_addr_accessible(&global, rank_count()));
  EXPECT_FALSE(shmem_pe_accessible(-1));
}

TEST(Transfers, StrideAndInterleaveWithFewBlocksAndWithMany) {
  for (const std::size_t blocks : {3U, 200U}) {
    const Block table{5 * blocks};
    Longs source(3 * blocks);
    std::iota(source.begin(), source.end(), 1);
    shmem_ibput(table.at(), source.data(), 5, 3, 2, blocks, next_rank());
    shmem_iput(table.at(5 * blocks - 1), source.data(), -5, 1, blocks, next_rank());
    Longs expected(5 * blocks);
    Longs pairs;
    Longs backwards;
    for (std::size_t block = 0; block < blocks; ++block) {
      pairs.push_back(expected[5 * block] = source[3 * block]);
      pairs.push_back(expected[5 * block + 1] = source[3 * block + 1]);
      backwards.push_back(expected[5 * block + 4] = source[blocks - 1 - block]);
    }
    std::ranges::fill(source, 0);
    shmem_barrier_all();
    EXPECT_EQ(table.copy(), expected);

    Longs got(2 * blocks);
    shmem_ibget(got.data(), table.at(), 2, 5, 2, blocks, next_rank());
    EXPECT_EQ(got, pairs);
    got.resize(blocks);
    shmem_iget64(got.data(), table.at(4), 1, 5, blocks, next_rank());
    EXPECT_EQ(got, backwards);
  }
  Longs got(20, -1);
  shmem_iget(got.data(), constants.data(), 1, 2, got.size(), next_rank());
  EXPECT_EQ(Longs(got.begin(), got.begin() + 3), (Longs{3, 8, 0}));
}

TEST(Transfers, OfNothingNeedNoAddresses) {
  const Stats used = traffic_of(native(), [] {
    shmem_putmem(nullptr, nullptr, 0, next_rank());
    shmem_getmem(nullptr, nullptr, 0, next_rank());
    shmem_iput32(nullptr, nullptr, 1, 1, 0, next_rank());
    shmem_ibget32(nullptr, nullptr, 1, 1, 0, 100, next_rank());
  });
  EXPECT_EQ(used.network_batched.operations + used.network_native.operations, 0U);
}

/// Hands `count` words round the ring again and again. `send` has to set the flag after the data.
void hand_round(std::size_t count,
                const std::function<void(Word* dest, const Words& data, Word* flag, Word)>& send) {
  static Word flag;
  const Block<Word> data{count};
  for (Word round = 1; round <= 10; ++round) {
    const Words words(count, round);
    send(data.at(), words, &flag, round);
    EXPECT_EQ(shmem_signal_wait_until(&flag, SHMEM_CMP_GE, round), round);
    EXPECT_EQ(data[count - 1], round);
    EXPECT_EQ(data[0], round);
    shmem_barrier_all();
  }
  flag = 0;
}

TEST(Order, AFenceSpansTheHeapAndTheGlobalVariables) {
  for (const std::size_t count : {1U, 1000U, 200'000U}) {
    hand_round(count, [](Word* dest, const Words& data, Word* flag, Word round) {
      shmem_put_nbi(dest, data.data(), data.size(), next_rank());
      shmem_fence();
      shmem_p(flag, round, next_rank());
    });
  }
}

TEST(Order, ASignalFollowsItsData) {
  for (const bool batches : {false, true}) {
    shmem_ctx_session_start(SHMEM_CTX_DEFAULT, batches ? SHMEM_CTX_SESSION_BATCH : 0, nullptr, 0);
    for (const std::size_t count : {1U, 1000U, 200'000U}) {
      hand_round(count, [](Word* dest, const Words& data, Word* flag, Word round) {
        if (round % 2 == 0) {
          shmem_put_signal(dest, data.data(), data.size(), flag, round, SHMEM_SIGNAL_SET,
                           next_rank());
        } else {
          shmem_put_signal_nbi(dest, data.data(), data.size(), flag, 1, SHMEM_SIGNAL_ADD,
                               next_rank());
        }
      });
    }
    shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
  }
}

/// A load that races with a put on purpose, as programs that poll their memory do.
__attribute__((no_sanitize("thread"))) Word peek(const volatile Word& word) { return word; }

TEST(Order, APutArrivesThoughItsOriginOnlyLoads) {
  const Block<Word> words{2};
  shmem_p(words.at(0), 1, next_rank());
  spin_until([&] { return peek(words[0]) == 1; });
  shmem_signal_set(words.at(1), 5, previous_rank());
  spin_until_equal(words[1], 5);
}

TEST(Batches, CarryScatteredPutsAndTheSignalsOfASession) {
  constexpr std::size_t count = 2000;
  const Block<Word> words{count + 1};
  if (my_rank() == 0 && !is_neighbor(last_rank())) {
    const Stats used = traffic_of(native(), [&] {
      shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
      for (std::size_t index = 0; index < count; ++index) {
        shmem_p(words.at(index * 7 % count), 1, last_rank());
        shmem_signal_add(words.at(count), 1, last_rank());
      }
      shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
      shmem_quiet();
    });
    EXPECT_EQ(used.network_batched.operations, 2 * count);
    EXPECT_LT(used.network_messages, count / 4);
    EXPECT_EQ(shmem_g(words.at(count), last_rank()), count);
  }
}

} // namespace
} // namespace farside::test
