// More windows than MPICH has context ids. The last of them have no window of the host's behind
// them, and must behave like the first.

#include "mpi/support.hpp"

namespace farside::test {
namespace {

class ManyWindows : public testing::Test {
protected:
  static constexpr std::size_t count = 2500;

  ManyWindows() {
    for (std::size_t i = 0; i < count; ++i) {
      MPI_Win_create(&words[i], 8, 8, MPI_INFO_NULL, MPI_COMM_SELF, &windows[i]);
    }
  }
  ~ManyWindows() override {
    for (MPI_Win& window : windows) {
      if (window != MPI_WIN_NULL) {
        MPI_Win_free(&window);
      }
    }
  }

  Words words = Words(count);
  std::vector<MPI_Win> windows = std::vector<MPI_Win>(count);
};

using Calls = std::vector<std::pair<MPI_Win, int>>;
Calls calls;
void note_error(MPI_Win* failed, int* code, ...) { calls.emplace_back(*failed, *code); }

void expect_name(MPI_Win window) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{'?'};
  int length = -1;
  MPI_Win_get_name(window, name.data(), &length);
  EXPECT_STREQ(name.data(), "");
  MPI_Win_set_name(window, "halo");
  MPI_Win_get_name(window, name.data(), &length);
  EXPECT_STREQ(name.data(), "halo");
  EXPECT_EQ(length, 4);
}

void expect_handlers(MPI_Win window) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_get_errhandler(window, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
  MPI_Win_create_errhandler(note_error, &handler);
  MPI_Errhandler made = handler;
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
  MPI_Win_get_errhandler(window, &handler);
  EXPECT_EQ(handler, made);
  MPI_Errhandler_free(&handler);

  calls.clear();
  EXPECT_TRUE(fails(MPI_ERR_RMA_SYNC, [&] { return MPI_Win_flush(0, window); }));
  EXPECT_EQ(MPI_Win_call_errhandler(window, MPI_ERR_OTHER), MPI_SUCCESS);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  EXPECT_TRUE(fails(MPI_ERR_RMA_SYNC, [&] { return MPI_Win_flush(0, window); }));
  EXPECT_EQ(calls, (Calls{{window, MPI_ERR_RMA_SYNC}, {window, MPI_ERR_OTHER}}));
}

/// Frees the window.
void expect_attributes(MPI_Win& window) {
  const auto note = [](MPI_Win dying, int /*key*/, void* value, void* /*extra*/) -> int {
    calls.emplace_back(dying, *static_cast<int*>(value));
    return MPI_SUCCESS;
  };
  std::array values{1, 2, 3};
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note, &key, nullptr);
  const auto current = [&] {
    int* value = nullptr;
    int found = 0;
    MPI_Win_get_attr(window, key, static_cast<void*>(&value), &found);
    return found != 0 ? *value : 0;
  };
  calls.clear();
  EXPECT_EQ(current(), 0);
  MPI_Win_set_attr(window, key, values.data());
  MPI_Win_set_attr(window, key, &values[1]);
  EXPECT_EQ(current(), 2);
  MPI_Win_delete_attr(window, key);
  EXPECT_EQ(current(), 0);
  MPI_Win_set_attr(window, key, &values[2]);
  MPI_Win_free_keyval(&key);
  MPI_Win handle = window;
  MPI_Win_free(&window);
  EXPECT_EQ(window, MPI_WIN_NULL);
  EXPECT_EQ(calls, (Calls{{handle, 1}, {handle, 2}, {handle, 3}}));
}

TEST_F(ManyWindows, AllWorkAndLeaveRoomForCommunicators) {
  std::vector<MPI_Comm> communicators(500);
  for (MPI_Comm& communicator : communicators) {
    ASSERT_EQ(MPI_Comm_dup(MPI_COMM_SELF, &communicator), MPI_SUCCESS);
  }
  for (MPI_Comm& communicator : communicators) {
    MPI_Comm_free(&communicator);
  }
  const Words values = pattern(0, count);
  for (std::size_t i = 0; i < count; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i]);
    MPI_Put(&values[i], 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, windows[i]);
    MPI_Win_unlock(0, windows[i]);
  }
  EXPECT_EQ(words, values);

  for (MPI_Win* window : {&windows.front(), &windows.back()}) {
    EXPECT_EQ(by_way_of_fortran(*window), *window);
    expect_name(*window);
    expect_handlers(*window);
    expect_attributes(*window);
  }
}

} // namespace
} // namespace farside::test
