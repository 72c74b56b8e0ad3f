#pragma once

#include "support/fixture.hpp"

#include <farside.h>

#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), FARSIDE_OK) << farside_error_message()
#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), FARSIDE_OK) << farside_error_message()

namespace farside::test {

/// A call gave `expected`, and the last error has all the `phrases`.
inline testing::AssertionResult failed(farside_status status, farside_status expected,
                                       Phrases phrases = {}) {
  if (status != expected) {
    return testing::AssertionFailure() << "status " << status << ": " << farside_error_message();
  }
  return contains(farside_error_message(), phrases);
}

inline testing::AssertionResult refused(farside_status status, Phrases phrases = {}) {
  return failed(status, FARSIDE_ERROR_INVALID_ARGUMENT, phrases);
}

/// What a call delivers through its last parameter.
template <class T, class Call, class... Arguments> T delivered(Call call, Arguments... arguments) {
  T result{};
  EXPECT_OK(call(arguments..., &result));
  return result;
}

/// A struct that can grow, with every field at its default.
template <class Struct> Struct sized() {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

inline farside_address word_at(int rank, std::size_t index) {
  return farside_at(rank, index * sizeof(Word));
}

/// The C API's hold on the tests' runtime, and a window of eight words for each test.
class CApi : public testing::Test {
protected:
  static void SetUpTestSuite() {
    ASSERT_OK(farside_runtime_start_local(nullptr, &c_runtime));
    ASSERT_OK(farside_runtime_team(c_runtime, MPI_COMM_WORLD, &team));
  }
  static void TearDownTestSuite() {
    farside_team_release(team);
    EXPECT_OK(farside_runtime_shutdown(c_runtime));
  }
  void SetUp() override { ASSERT_OK(farside_window_allocate(team, 64, nullptr, &window)); }
  void TearDown() override { EXPECT_OK(farside_window_free(window)); }

  /// Collective. The first words of this rank's segment, between two fences.
  [[nodiscard]] Words settled(std::size_t count) const {
    EXPECT_OK(farside_fence(window));
    Words words = copy_of({static_cast<Word*>(farside_window_local(window)), count});
    EXPECT_OK(farside_fence(window));
    return words;
  }

  static inline farside_runtime* c_runtime = nullptr;
  static inline farside_team* team = nullptr;
  farside_window* window = nullptr;
};

} // namespace farside::test
