#pragma once

#include <mutex>
#include <set>
#include <string>

namespace farside::check {

/// The status with which a process exits once it has found anything.
inline constexpr int status_after_findings = 66;

/// The errors that one rank has found. Thread-safe, and takes no other lock.
class Findings {
public:
  /// Prints `sentence`, unless one of that `sort` has been printed, or very many.
  void report(const std::string& sort, const std::string& sentence) noexcept;
  /// Says how many it has printed, if any.
  void conclude(int job_rank) noexcept;

private:
  std::mutex mutex_;
  std::set<std::string> sorts_;
};

} // namespace farside::check
