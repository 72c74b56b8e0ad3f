// What the registration caches of other libraries see of farside.

#include "support/checks.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace farside::test {
namespace {

/// Listens to UCX's memory hooks, as the cache of an MPI on UCX does.
class Listener {
public:
  explicit Listener(const void* watched) : watched_{reinterpret_cast<std::uintptr_t>(watched)} {
    EXPECT_EQ(ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, hear, this), UCS_OK);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { ucm_unset_event_handler(UCM_EVENT_VM_UNMAPPED, hear, this); }

  [[nodiscard]] bool was_told() const { return told_; }

private:
  static void hear(ucm_event_type_t /*type*/, ucm_event_t* event, void* listener) {
    auto& self = *static_cast<Listener*>(listener);
    const auto first = reinterpret_cast<std::uintptr_t>(event->vm_unmapped.address);
    if (self.watched_ - first < event->vm_unmapped.size) {
      self.told_ = true;
    }
  }

  std::uintptr_t watched_;
  std::atomic<bool> told_ = false;
};

/// Starts the network, and registers memory with it.
void use_the_network(const Runtime& runtime) {
  EXPECT_TRUE(runtime.network().starts_with(expected_network())) << runtime.network();
  const Words source(32768, 1);
  const auto window = Window<Word>::allocate(runtime.world(), source.size());
  window.put(source, {next_rank(), 0});
  window.fence();
}

/// Hooks are jumps written over the start of these.
std::string code_of_memory_calls() {
  std::string code;
  void* const libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* name : {"mmap", "munmap", "mremap", "madvise", "brk", "shmdt"}) {
    code.append(static_cast<const char*>(dlsym(libc, name)), 16);
  }
  return code;
}

// Each of these needs a process of its own. Only on verbs do the libraries have caches, and so a
// reason to hook.

TEST(Hooks, NoneAreSet) {
  const std::string before = code_of_memory_calls();
  const Runtime runtime{MPI_COMM_WORLD};
  use_the_network(runtime);
  EXPECT_TRUE(code_of_memory_calls() == before);
}

void expect_ucx_to_keep_its_hooks() {
  void* const page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Listener listener{page};
  const Runtime runtime{MPI_COMM_WORLD};
  use_the_network(runtime);
  EXPECT_FALSE(listener.was_told());
  munmap(page, 1);
  EXPECT_TRUE(listener.was_told());
}

TEST(Hooks, UcxKeepsItsOwn) { expect_ucx_to_keep_its_hooks(); }

TEST(Hooks, UcxKeepsItsOwnIfTheMpiHasStartedLibfabric) {
  void* const library = dlopen("libfabric.so.1", RTLD_NOW);
  ASSERT_NE(library, nullptr);
  void* parameters = nullptr;
  int count = 0;
  const auto start = reinterpret_cast<int (*)(void**, int*)>(dlsym(library, "fi_getparams"));
  ASSERT_EQ(start(&parameters, &count), 0);
  expect_ucx_to_keep_its_hooks();
}

// A pipe holds the page as a card would.
TEST(FreedPages, StayInPlaceOrUcxIsTold) {
  for (const std::size_t bytes : {1UL << 10, 1UL << 20, 6UL << 20, 48UL << 20}) {
    auto* const memory = static_cast<char*>(allocate_memory(bytes));
    const iovec middle{memory + bytes / 2, 1};
    const Listener listener{middle.iov_base};
    std::array<int, 2> ends{};
    memory[bytes / 2] = 1;
    ASSERT_TRUE(pipe(ends.data()) == 0 && vmsplice(ends[1], &middle, 1, 0) == 1);
    free_memory(memory);
    void* const again = std::memset(allocate_memory(bytes), 2, bytes);
    char pinned = 0;
    ASSERT_EQ(read(ends[0], &pinned, 1), 1);
    EXPECT_EQ(listener.was_told(), pinned == 1) << bytes << " bytes";
    EXPECT_EQ(listener.was_told(), bytes > 4UL << 20) << bytes << " bytes";
    free_memory(again);
    close(ends[0]);
    close(ends[1]);
  }
}

} // namespace
} // namespace farside::test
