#include "check/findings.hpp"

#include "core/first_error.hpp"
#include "core/text.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace farside::check {
namespace {

constexpr std::size_t most_sorts = 20;

/// The process that has found something, which a forked child is not.
constinit std::atomic<pid_t> finder = 0;

/// After the program's exit handlers and destructors. A test that passes by luck must still fail.
[[gnu::destructor]] void fail_at_exit() {
  if (finder != 0 && finder == ::getpid()) {
    (void)std::fflush(nullptr);
    ::_exit(status_after_findings);
  }
}

} // namespace

void Findings::report(const std::string& sort, const std::string& sentence) noexcept {
  const std::scoped_lock lock{mutex_};
  finder = ::getpid();
  bool is_new = sorts_.size() < most_sorts;
  FirstError{}.run([&] { is_new = is_new && sorts_.insert(sort).second; });
  if (is_new) {
    print_line({"farside check: ", sentence});
  }
}

void Findings::conclude(int job_rank) noexcept {
  const std::scoped_lock lock{mutex_};
  if (!sorts_.empty()) {
    FirstError{}.run([&] {
      print_line(
          {text("farside check: rank ", job_rank, " has reported ",
                sorts_.size() == most_sorts ? "the first " : "", sorts_.size(),
                sorts_.size() == 1 ? " error" : " errors",
                ", not counting repeats, and will exit with status ", status_after_findings)});
    });
  }
}

} // namespace farside::check
