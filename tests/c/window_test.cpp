#include "c/c_fixture.hpp"

#include <array>
#include <chrono>
#include <thread>

namespace farside::test {
namespace {

TEST_F(CApi, DescribesAWindowWithOptions) {
  auto options = sized<farside_window_options>();
  options.name = "grid";
  options.alignment = 4096;
  options.signals = 40;
  options.unit = 4;
  auto* grid = delivered<farside_window*>(farside_window_allocate, team, 8 * as_size(my_rank() + 1),
                                          &options);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(farside_window_local(grid)) % 4096, 0);
  EXPECT_EQ(delivered<farside_flavor>(farside_window_flavor, grid), FARSIDE_FLAVOR_ALLOCATED);
  EXPECT_EQ(delivered<std::size_t>(farside_window_size, grid, 2), 24);
  EXPECT_EQ(delivered<std::size_t>(farside_window_unit, grid, 2), 4);
  EXPECT_EQ(delivered<std::size_t>(farside_window_common_unit, grid), 4);
  EXPECT_EQ(delivered<Word>(farside_signal_value, grid, 39U), 0);
  EXPECT_EQ(delivered<bool>(farside_window_uses_nic_atomics, grid),
            nic_applies_undeclared(Memory::allocated));
  for (const int rank : all_ranks()) {
    EXPECT_EQ(static_cast<Path>(delivered<farside_path>(farside_window_path, grid, rank)),
              expected_path(Memory::allocated, rank));
  }
  auto* its_team = delivered<farside_team*>(farside_window_team, grid);
  EXPECT_EQ(farside_team_rank(its_team), my_rank());
  farside_team_release(its_team);

  const auto stray = [&] { return farside_put(grid, "", 1, farside_at(0, 8)); };
  EXPECT_TRUE(failed(stray(), FARSIDE_ERROR_OUT_OF_RANGE, {"grid"}));
  EXPECT_OK(farside_window_rename(grid, "mesh"));
  EXPECT_TRUE(failed(stray(), FARSIDE_ERROR_OUT_OF_RANGE, {"mesh"}));
  EXPECT_OK(farside_window_free(grid));
}

TEST_F(CApi, DeclaresAtomicsAsCppDoes) {
  const farside_element_type type = FARSIDE_UINT64;
  const farside_op op = FARSIDE_SUM;
  const farside_declared_atomics declared{sizeof declared, true, &type, 1, &op, 1};
  auto options = sized<farside_window_options>();
  options.nic_atomics = &declared;
  auto* counter = delivered<farside_window*>(farside_window_allocate, team, 8U, &options);
  const auto twin = RawWindow::allocate(
      world(), 8, {.nic_atomics = DeclaredAtomics{{ElementType::uint64}, {Op::sum}, true}});
  EXPECT_EQ(delivered<bool>(farside_window_uses_nic_atomics, counter), twin.uses_nic_atomics());

  options.nic_atomics = nullptr;
  options.favors_single_atomics = 1;
  auto* favoring = delivered<farside_window*>(farside_window_allocate, team, 8U, &options);
  EXPECT_EQ(delivered<bool>(farside_window_uses_nic_atomics, favoring),
            runtime().offload() >= Offload::atomics);
  EXPECT_EQ(farside_window_free(favoring), FARSIDE_OK);
  EXPECT_OK(farside_window_free(counter));
}

TEST_F(CApi, TakesOptionsFromOlderAndNewerHeaders) {
  auto older = sized<farside_window_options>();
  older.struct_size = offsetof(farside_window_options, unit);
  older.unit = 99; // lies beyond the caller's struct
  auto* made = delivered<farside_window*>(farside_window_allocate, team, 8U, &older);
  EXPECT_EQ(delivered<std::size_t>(farside_window_common_unit, made), 1);
  EXPECT_OK(farside_window_free(made));
  older.struct_size = sizeof(void*);
  EXPECT_TRUE(refused(farside_window_allocate(team, 8, &older, &made), {"struct_size of 8"}));

  struct {
    farside_window_options known;
    Word later;
  } newer{};
  newer.known.struct_size = sizeof newer;
  EXPECT_OK(farside_window_allocate(team, 8, &newer.known, &made));
  EXPECT_OK(farside_window_free(made));
  newer.later = 1;
  EXPECT_TRUE(failed(farside_window_allocate(team, 8, &newer.known, &made),
                     FARSIDE_ERROR_UNSUPPORTED, {"fields beyond"}));
}

TEST_F(CApi, AgreesOnOneRanksBadArguments) {
  const bool culprit = my_rank() == 2;
  farside_window* made = window;
  farside_window_options options{};
  EXPECT_TRUE(refused(farside_window_allocate(team, 8, culprit ? &options : nullptr, &made),
                      {"rank 2", "struct_size of 0"}));
  EXPECT_EQ(farside_error_rank(), 2);
  EXPECT_EQ(made, nullptr);
  EXPECT_TRUE(refused(farside_window_allocate(team, 8, nullptr, culprit ? nullptr : &made),
                      {"rank 2", "`window` is null"}));

  options.struct_size = sizeof options;
  options.precondition = [](void* why) {
    return farside_fail(FARSIDE_ERROR_SYSTEM, static_cast<const char*>(why));
  };
  std::string why = "not ready";
  options.precondition_argument = why.data();
  EXPECT_TRUE(failed(farside_window_create_dynamic(team, culprit ? &options : nullptr, &made),
                     FARSIDE_ERROR_SYSTEM, {"rank 2", why}));
}

TEST_F(CApi, SharesAWindowWithinANode) {
  auto* node = delivered<farside_team*>(farside_team_split_by_node, team);
  auto* shared = delivered<farside_window*>(farside_window_allocate_shared, node, 8U, nullptr);
  void* first = nullptr;
  std::size_t bytes = 0;
  EXPECT_OK(farside_window_shared_segment(shared, FARSIDE_ANY_RANK, &first, &bytes));
  EXPECT_EQ(bytes, 8);
  EXPECT_EQ(static_cast<Word*>(first) + farside_team_rank(node), farside_window_local(shared));
  EXPECT_OK(farside_window_free(shared));
  farside_team_release(node);
}

TEST_F(CApi, SharesAWindowAcrossAWholeHost) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &communicator);
  auto* host = delivered<farside_team*>(farside_runtime_team, c_runtime, communicator);
  MPI_Comm_free(&communicator);
  auto options = sized<farside_window_options>();
  options.whole_host = true;
  auto* shared = delivered<farside_window*>(farside_window_allocate_shared, host, 8U, &options);
  void* base = nullptr;
  std::size_t bytes = 0;
  EXPECT_OK(farside_window_shared_segment(shared, farside_team_size(host) - 1, &base, &bytes));
  EXPECT_EQ(bytes, 8);
  EXPECT_OK(farside_window_free(shared));
  farside_team_release(host);
}

TEST_F(CApi, ExposesTheProgramsMemory) {
  auto* memory = static_cast<Word*>(delivered<void*>(farside_allocate_memory, 16U, 0U));
  EXPECT_TRUE(farside_owns_memory(memory));
  auto* created = delivered<farside_window*>(farside_window_create, team, memory, 8U, nullptr);
  auto* dynamic = delivered<farside_window*>(farside_window_create_dynamic, team, nullptr);
  const Words offsets =
      world().allgather(delivered<Word>(farside_window_attach, dynamic, memory + 1, 8U, 1U));
  const Words values{5, 6};
  EXPECT_OK(farside_put(created, &values[0], 8, farside_at(next_rank(), 0)));
  EXPECT_OK(farside_put(dynamic, &values[1], 8, {next_rank(), offsets[as_size(next_rank())]}));
  EXPECT_OK(farside_window_free(created));
  EXPECT_OK(farside_fence(dynamic));
  EXPECT_EQ(copy_of({memory, 2}), values);

  EXPECT_OK(farside_window_detach(dynamic, memory + 1));
  EXPECT_TRUE(failed(farside_window_detach(dynamic, memory + 1), FARSIDE_ERROR_ATTACH));
  EXPECT_OK(farside_window_free(dynamic));
  EXPECT_OK(farside_free_memory(memory));
}

TEST_F(CApi, RevokesAWindow) {
  auto* doomed = delivered<farside_window*>(farside_window_allocate, team, 8U, nullptr);
  EXPECT_OK(farside_team_barrier(team));
  if (my_rank() == 1) {
    EXPECT_OK(farside_window_revoke(doomed));
  }
  EXPECT_TRUE(failed(farside_fence(doomed), FARSIDE_ERROR_REVOKED));
  EXPECT_EQ(farside_error_rank(), 1);
  EXPECT_TRUE(failed(farside_window_free(doomed), FARSIDE_ERROR_REVOKED));
}

TEST_F(CApi, Locks) {
  for (const int flags : {int{FARSIDE_LOCK_EXCLUSIVE}, int{FARSIDE_LOCK_DEFERRED}}) {
    Word count = 0;
    EXPECT_OK(farside_lock(window, 0, flags));
    EXPECT_OK(farside_get(window, &count, 8, word_at(0, 0)));
    EXPECT_OK(farside_flush(window, 0));
    EXPECT_OK(farside_put(window, &++count, 8, word_at(0, 0)));
    EXPECT_OK(farside_unlock(window, 0));
  }
  EXPECT_EQ(settled(1)[0], my_rank() == 0 ? 2 * rank_count() : 0);

  // All ranks hold these at once.
  EXPECT_OK(farside_lock(window, 0, FARSIDE_LOCK_SHARED));
  EXPECT_OK(farside_team_barrier(team));
  EXPECT_OK(farside_unlock(window, 0));
  EXPECT_OK(farside_lock_all(window));
  EXPECT_OK(farside_team_barrier(team));
  EXPECT_OK(farside_unlock_all(window));
  EXPECT_TRUE(failed(farside_unlock_all(window), FARSIDE_ERROR_SYNCHRONIZATION));
  EXPECT_TRUE(refused(farside_lock(window, 0, 4), {"FARSIDE_LOCK_"}));
}

TEST_F(CApi, LocksAllAtOnce) {
  for (const std::size_t favors : {0U, 1U}) {
    auto options = sized<farside_window_options>();
    options.favors_lock_all = favors;
    auto* guard = delivered<farside_window*>(farside_window_allocate, team, 8U, &options);
    // Nobody touches the locked rank, so a lock-all on first touch would not wait for its holder.
    if (my_rank() == 1) {
      const Word mark = favors + 1;
      EXPECT_OK(farside_lock(guard, 1, FARSIDE_LOCK_EXCLUSIVE));
      mpi_barrier();
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      EXPECT_OK(farside_put(window, &mark, 8, word_at(0, 0)));
      EXPECT_OK(farside_flush(window, 0));
      EXPECT_OK(farside_unlock(guard, 1));
    } else {
      Word seen = 0;
      mpi_barrier();
      EXPECT_OK(farside_lock_all_at_once(guard));
      EXPECT_OK(farside_get(window, &seen, 8, word_at(0, 0)));
      EXPECT_OK(farside_flush(window, 0));
      EXPECT_OK(farside_unlock_all(guard));
      EXPECT_EQ(seen, favors + 1);
    }
    EXPECT_OK(farside_window_free(guard));
  }
  EXPECT_TRUE(refused(farside_lock_all_at_once(nullptr)));

  auto options = sized<farside_window_options>();
  options.favors_lock_all = my_rank() == 1 ? 1 : 0;
  farside_window* split = nullptr;
  EXPECT_TRUE(refused(farside_window_allocate(team, 8, &options, &split), {"favors_lock_all"}));
}

TEST_F(CApi, PostsAndStarts) {
  const int origin = previous_rank();
  const int target = next_rank();
  for (const Word epoch : {1U, 2U}) {
    EXPECT_OK(farside_post(window, &origin, 1));
    EXPECT_OK(farside_start(window, &target, 1));
    EXPECT_OK(farside_put(window, &epoch, 8, word_at(target, 0)));
    EXPECT_OK(farside_complete(window));
    if (epoch == 1) {
      EXPECT_OK(farside_wait(window));
    } else {
      spin_until([&] { return delivered<bool>(farside_test, window); });
    }
    EXPECT_OK(farside_sync(window));
    EXPECT_EQ(*static_cast<Word*>(farside_window_local(window)), epoch);
  }
}

TEST_F(CApi, Signals) {
  const int sender = previous_rank();
  const std::array<farside_signal_condition, 2> any{
      {{1, 0, FARSIDE_COMPARE_NOT_EQUAL, nullptr}, {2, 7, FARSIDE_COMPARE_AT_LEAST, &sender}}};
  EXPECT_EQ(delivered<std::size_t>(farside_test_any_signal, window, any.data(), 2U), 2);
  EXPECT_FALSE(delivered<bool>(farside_test_signal, window, any[1]));
  EXPECT_OK(farside_fence(window));

  const Word value = 42;
  EXPECT_OK(farside_signal(window, next_rank(), {2, 5, FARSIDE_SIGNAL_SET}));
  EXPECT_OK(
      farside_put_signal(window, &value, 8, word_at(next_rank(), 0), {2, 3, FARSIDE_SIGNAL_ADD}));
  EXPECT_EQ(delivered<std::size_t>(farside_wait_any_signal, window, any.data(), 2U), 1);
  EXPECT_EQ(*static_cast<Word*>(farside_window_local(window)), 42);
  EXPECT_EQ(delivered<Word>(farside_wait_signal, window, any[1]), 8);
  EXPECT_TRUE(delivered<bool>(farside_test_signal, window, any[1]));
}

} // namespace
} // namespace farside::test
