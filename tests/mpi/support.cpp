#include "mpi/support.hpp"

#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string_view>

namespace farside::test {

Words pattern(int seed, std::size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), (Word{seed} + 1) << 32);
  return words;
}

bool by_osc() {
  const char* const component = std::getenv("OMPI_MCA_osc");
  return component != nullptr && std::string_view{component} == "farside";
}

std::string name_of(const testing::TestParamInfo<Memory>& memory) {
  return std::array{"allocated", "malloced", "alloc_mem", "dynamic"}.at(memory.index);
}

TestWindow::TestWindow(Memory memory, std::size_t bytes, MPI_Info info)
    : memory_{memory}, bytes_{bytes}, starts_(static_cast<std::size_t>(rank_count())) {
  const auto size = static_cast<MPI_Aint>(bytes);
  if (memory == Memory::allocated) {
    MPI_Win_allocate(size, 1, info, MPI_COMM_WORLD, &base_, &handle_);
  } else if (memory == Memory::alloc_mem) {
    MPI_Alloc_mem(size, MPI_INFO_NULL, &base_);
  } else {
    base_ = std::malloc(bytes);
  }
  std::memset(base_, 0, bytes);
  if (memory == Memory::dynamic) {
    MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &handle_);
    MPI_Win_attach(handle_, base_, size);
    MPI_Aint start = 0;
    MPI_Get_address(base_, &start);
    MPI_Allgather(&start, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
  } else if (memory != Memory::allocated) {
    MPI_Win_create(base_, size, 1, info, MPI_COMM_WORLD, &handle_);
  }
  mpi_barrier();
}

TestWindow::~TestWindow() {
  EXPECT_EQ(MPI_Win_free(&handle_), MPI_SUCCESS);
  EXPECT_EQ(handle_, MPI_WIN_NULL);
  if (memory_ == Memory::alloc_mem) {
    MPI_Free_mem(base_);
  } else if (memory_ != Memory::allocated) {
    std::free(base_);
  }
}

MPI_Aint TestWindow::at(int rank, std::size_t byte) const {
  return starts_.at(static_cast<std::size_t>(rank)) + static_cast<MPI_Aint>(byte);
}

void TestWindow::locked(const std::function<void()>& work) const {
  mpi_barrier(); // nobody still wants an exclusive lock
  MPI_Win_lock_all(0, handle_);
  MPI_Win_sync(handle_);
  mpi_barrier();
  work();
  MPI_Win_flush_all(handle_);
  mpi_barrier();
  MPI_Win_sync(handle_);
  MPI_Win_unlock_all(handle_);
}

Group group_of(const std::vector<int>& world_ranks) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  const Group world{group};
  MPI_Group_incl(world, static_cast<int>(world_ranks.size()), world_ranks.data(), &group);
  return Group{group};
}

Info info_of(std::initializer_list<std::pair<const char*, const char*>> entries) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  for (const auto& [key, value] : entries) {
    MPI_Info_set(info, key, value);
  }
  return Info{info};
}

std::string hint(MPI_Win window, const char* key) {
  MPI_Info used = MPI_INFO_NULL;
  MPI_Win_get_info(window, &used);
  std::array<char, 64> value{};
  int found = 0;
  MPI_Info_get(Info{used}, key, value.size() - 1, value.data(), &found);
  return found != 0 ? value.data() : "absent";
}

testing::AssertionResult fails(int error_class, const std::function<int()>& call,
                               const std::string& phrase) {
  testing::internal::CaptureStderr();
  const int code = call();
  const std::string printed = testing::internal::GetCapturedStderr();
  int found = MPI_SUCCESS;
  MPI_Error_class(code, &found);
  if (found != error_class || printed.find(phrase) == std::string::npos) {
    return testing::AssertionFailure() << "wanted class " << error_class << " and \"" << phrase
                                       << "\", got class " << found << " and \"" << printed << '"';
  }
  return testing::AssertionSuccess();
}

} // namespace farside::test
