#pragma once

#include "core/text.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace farside::team {

/// What a wait needs to know of the team or window that it is about. Thread-safe.
class Subject {
public:
  Subject() = default;
  explicit Subject(std::string title) noexcept : title_{std::move(title)} {}
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  /// For errors and stall reports: "window 'bins'".
  [[nodiscard]] std::string title() const {
    const std::scoped_lock lock{title_mutex_};
    return text(title_);
  }
  /// "fence on window 'bins' at rank 2".
  [[nodiscard]] std::string describe(const char* call, int rank) const {
    return text(call, " on ", title(), " at rank ", rank);
  }
  void retitle(std::string title) {
    const std::scoped_lock lock{title_mutex_};
    title_ = std::move(title);
  }

  /// `word` is 0, or one more than the rank that has revoked the subject.
  void watch_revocation(const std::atomic<std::int32_t>& word) noexcept { revocation_ = &word; }
  [[nodiscard]] int revoker() const noexcept {
    return revocation_.load(std::memory_order_acquire)->load() - 1;
  }
  /// What ends every wait on it, once something does.
  [[nodiscard]] virtual std::optional<Error> interruption() const {
    const int rank = revoker();
    if (rank == no_rank) {
      return std::nullopt;
    }
    return blame(rank, ErrorCode::revoked, title(), " was revoked by rank ", rank);
  }
  /// Throws it at the program. It may wait, so the caller holds no lock.
  [[noreturn]] void raise(const Error& error) const {
    prepare_for(error);
    throw Error{error};
  }

private:
  virtual void prepare_for(const Error& /*error*/) const {}

  static constinit inline const std::atomic<std::int32_t> never_revoked = 0;

  mutable std::mutex title_mutex_; ///< no other lock is taken under it
  std::string title_;
  std::atomic<const std::atomic<std::int32_t>*> revocation_ = &never_revoked;
};

} // namespace farside::team
