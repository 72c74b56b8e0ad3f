// What the fast paths must not do.

#include "support/fixture.hpp"
#include "support/replaced_new.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace farside::test {
namespace {
thread_local std::size_t allocations = 0;
} // namespace

bool grants_allocation(const void* /*caller*/) noexcept {
  ++allocations;
  return true;
}

namespace {

std::size_t allocations_of(const Work& work) {
  const std::size_t before = allocations;
  work();
  return allocations - before;
}

/// Runs `work` in a copy of this process that may make no system call but its exit.
bool makes_a_system_call(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    std::array<sock_filter, 4> rules{
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)}};
    const sock_fprog filter{rules.size(), rules.data()};
    (void)std::signal(SIGSYS, [](int /*signal*/) { syscall(SYS_exit_group, 1); }); // NOLINT
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    work();
    syscall(SYS_exit_group, 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status != 0;
}

TEST(Cost, TheDirectPathNeitherAllocatesNorEntersTheKernel) {
  const Team node = world().split_by_node();
  const auto window = Window<Word>::allocate(node, 100);
  const int neighbour = (node.rank() + 1) % node.size();
  Words row(64);
  const Work work = [&] {
    window.put(1, {neighbour, 1});
    window.put(row, {neighbour, 10});
    window.flush(neighbour);
    row[0] = window.get({neighbour, 1});
    window.get(row, {neighbour, 10});
    window.flush_local();
    window.fetch(sum, 1, {neighbour, 0});
    window.compare_swap(0, 1, {neighbour, 2});
    window.flush();
  };
  // For a runtime's first milliseconds atomics take a lock, which in a forked child asks for its
  // id.
  spin_until([&] {
    window.fetch(sum, 1, {neighbour, 3});
    return detail::announcement != nullptr;
  });
  work();
  EXPECT_EQ(allocations_of(work), 0U);
  EXPECT_FALSE(makes_a_system_call(work));
  EXPECT_EQ(window.load({neighbour, 0}), 3U);

  EXPECT_GT(allocations_of([] { (void)runtime().context(); }), 0U) << "the count is broken";
  EXPECT_TRUE(makes_a_system_call([] { syscall(SYS_getppid); })) << "the filter is broken";
}

TEST(Cost, RequestsDoNotAllocateInSteadyState) {
  for (const Memory memory : {Memory::allocated, Memory::user}) {
    const Exposed window{memory, 16};
    Words row(8);
    Word old = 0;
    std::array<Request, 3> requests;
    const Work work = [&] {
      for (int round = 0; round < 300; ++round) {
        requests = {window.put_async(row, {last_rank(), 8}),
                    window.fetch_async(sum, 1, old, {last_rank(), 0}),
                    window.accumulate_async(sum, row, {last_rank(), 0})};
        wait_all(requests);
      }
    };
    alone([&] {
      work();
      // A pool may still grow when timing puts more in flight than before.
      EXPECT_LT(allocations_of(work), 9U) << "for 900 requests on " << memory << " memory";
    });
  }
}

} // namespace
} // namespace farside::test
