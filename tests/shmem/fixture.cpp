#include "shmem/fixture.hpp"

namespace farside::test {
namespace {

std::optional<Runtime> runtime;

class Session : public testing::Environment {
  void SetUp() override {
    int provided = 0;
    ASSERT_EQ(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided), 0);
    ASSERT_EQ(provided, SHMEM_THREAD_MULTIPLE);
    ASSERT_EQ(shmem_my_pe(), my_rank());
    ASSERT_EQ(shmem_n_pes(), rank_count());
    runtime.emplace(Runtime::local());
    ASSERT_TRUE(runtime->network().starts_with(expected_network())) << runtime->network();
    ASSERT_EQ(shmem_team_n_pes(SHMEM_TEAM_SHARED), rank_count() / expected_nodes());
    while_waiting([] { runtime->progress(); });
  }
  void TearDown() override {
    while_waiting({});
    runtime.reset();
    shmem_finalize();
  }
};

[[maybe_unused]] const auto* const session = testing::AddGlobalTestEnvironment(new Session);

} // namespace

const Runtime& native() { return runtime.value(); }

bool is_neighbor(int pe) {
  return shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) >= 0;
}

} // namespace farside::test
