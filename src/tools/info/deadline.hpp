#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

namespace farside::info {

/// Ends the process, and so the job, if one step takes too long. No call into a fabric that has
/// hung can be taken back.
class Deadline {
public:
  explicit Deadline(std::chrono::milliseconds limit) : limit_{limit} {}
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline() {
    start("");
    thread_.join();
  }

  /// `step` is not empty.
  void start(std::string step) {
    const std::scoped_lock lock{mutex_};
    step_ = std::move(step);
    changed_.notify_one();
  }
  [[nodiscard]] std::string step() {
    const std::scoped_lock lock{mutex_};
    return step_;
  }

private:
  void keep() {
    std::unique_lock lock{mutex_};
    while (!step_.empty()) {
      if (!changed_.wait_for(lock, limit_, [this, seen = step_] { return step_ != seen; })) {
        (void)std::fprintf(stderr, "farside-info: gave up after %.0f s in: %s\n",
                           std::chrono::duration<double>{limit_}.count(), step_.c_str());
        std::_Exit(EXIT_FAILURE);
      }
    }
  }

  std::chrono::milliseconds limit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string step_ = "starting MPI";
  std::thread thread_{[this] { keep(); }};
};

} // namespace farside::info
