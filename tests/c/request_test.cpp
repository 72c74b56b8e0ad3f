#include "c/c_fixture.hpp"
#include "support/replaced_new.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

namespace farside::test {
namespace {

thread_local std::size_t* allocations = nullptr; // counted while this is set

} // namespace

bool grants_allocation(const void* caller) noexcept {
  // The tests' providers stand in for a NIC, so what they allocate is not farside's.
  if (Dl_info module{}; allocations != nullptr && dladdr(caller, &module) != 0 &&
                        std::strstr(module.dli_fname, "-fi.so") == nullptr) {
    ++*allocations;
  }
  return true;
}

namespace {

std::size_t allocations_in(const std::function<void()>& work) {
  std::size_t count = 0;
  allocations = &count;
  work();
  allocations = nullptr;
  return count;
}

/// Adds 1 to the next rank's first word, again and again, each time from the last one's callback.
struct Chain {
  static void step(farside_request* request, void* argument) {
    Chain& chain = *static_cast<Chain*>(argument);
    EXPECT_OK(farside_request_wait(request));
    if (--chain.left > 0) {
      EXPECT_OK(farside_request_restart(request));
      EXPECT_OK(farside_request_then(request, step, argument));
    }
  }

  void run(const farside_runtime* runtime, const farside_window* window, int steps) {
    auto operation = sized<farside_operation>();
    operation.action = FARSIDE_ACTION_ACCUMULATE;
    operation.target = word_at(next_rank(), 0);
    operation.bytes = sizeof one;
    operation.source = &one;
    operation.type = FARSIDE_UINT64;
    operation.op = FARSIDE_SUM;
    left = steps;
    farside_request request;
    EXPECT_OK(farside_issue_async(window, &operation, FARSIDE_COMPLETION_REMOTE, &request));
    EXPECT_OK(farside_request_then(&request, step, this));
    EXPECT_EQ(request.opaque, nullptr);
    while (left > 0) {
      EXPECT_OK(farside_flush_all(window));
      EXPECT_OK(farside_runtime_progress(runtime, nullptr));
      std::this_thread::yield();
    }
  }

  Word one = 1;
  std::atomic<int> left = 0;
};

TEST_F(CApi, WaitsForRequests) {
  const Words values{3, 4};
  Words back(2);
  std::array<farside_request, 2> requests{};
  EXPECT_TRUE(delivered<bool>(farside_request_test, &requests[0])) << "empty";
  for (const std::size_t i : {0U, 1U}) {
    EXPECT_OK(farside_put_async(window, &values[i], 8, word_at(next_rank(), i), &requests[i]));
  }
  EXPECT_OK(farside_request_wait_all(requests.data(), 2));
  for (const std::size_t i : {0U, 1U}) {
    farside_request_release(&requests[i]);
    EXPECT_OK(farside_get_async(window, &back[i], 8, word_at(next_rank(), i), &requests[i]));
  }
  for (int left = 2; left > 0; --left) {
    const auto i = delivered<std::size_t>(farside_request_wait_any, requests.data(), 2U);
    EXPECT_EQ(back.at(i), values.at(i));
    farside_request_release(&requests[i]);
  }
  EXPECT_EQ(delivered<std::size_t>(farside_request_wait_any, requests.data(), 2U), 2);

  requests[0].opaque = &back;
  EXPECT_TRUE(failed(farside_get_async(window, back.data(), 8, word_at(0, 8), &requests[0]),
                     FARSIDE_ERROR_OUT_OF_RANGE));
  EXPECT_EQ(requests[0].opaque, nullptr);
}

TEST_F(CApi, RestartsRequestsFromCallbacks) {
  Chain chain;
  chain.run(c_runtime, window, 20);
  EXPECT_EQ(settled(1)[0], 20);
}

TEST_F(CApi, AllocatesNothingPerRequest) {
  constexpr int rounds = 60;
  Chain chain;
  const auto requests = [&] {
    for (int i = 0; i < rounds; ++i) {
      chain.run(c_runtime, window, 1);
    }
  };
  requests();
  EXPECT_LT(allocations_in(requests), rounds / 4) << "only a pool may still grow";
  const auto handle = [] {
    farside_settings_release(delivered<farside_settings*>(farside_settings_create));
  };
  EXPECT_GT(allocations_in(handle), 0) << "the library's allocations must be counted";
  EXPECT_OK(farside_fence(window));
}

} // namespace
} // namespace farside::test
