#include "window/health.hpp"

namespace farside::detail {

Health::Health(std::string title, const team::Roster& roster, std::atomic<std::int32_t>& revoked_by,
               FastPaths& fast_paths, std::function<void()> cancel_operations) noexcept
    : Subject{std::move(title)}, roster_{roster}, revoked_by_{revoked_by}, fast_paths_{fast_paths},
      cancel_operations_{std::move(cancel_operations)} {
  watch_revocation(revoked_by);
}

std::optional<Error> Health::interruption() const {
  std::optional<Error> error = Subject::interruption();
  if (error) {
    fast_paths_.shut_all(); // a rank that has been told must not succeed on the direct path later
  }
  return error;
}

void Health::fail_rank(int rank, const char* call) const {
  fail(ErrorCode::invalid_argument, call, " on ", title(), ": there is no rank ", rank,
       " in a team of ", roster_.size());
}

void Health::fail_unusable(const char* call) const {
  const std::string lead = call != nullptr ? text(call, ": ") : std::string{};
  if (is_closed()) {
    fail(ErrorCode::invalid_argument, lead, title(),
         " has been freed, or its runtime has shut down");
  }
  const Error error = *interruption();
  raise(blame(error.rank(), error.code(), lead, error.what()));
}

void Health::prepare_for(const Error& error) const {
  if (error.code() == ErrorCode::revoked && is_revoked() && !is_closed()) {
    cancel_operations_();
  }
}

Error Health::error_from(const transport::Failure& failure, int rank, const char* call) {
  if (roster_.has(failure.revoker) && !is_closed()) { // a refusal can outrun the revoker's message
    mark_revoked(failure.revoker);
  }
  if (const auto revoked = interruption(); revoked && failure.code != ErrorCode::out_of_range) {
    return *revoked;
  }
  return blame(roster_.has(failure.lost) ? failure.lost : rank, failure.code,
               describe(call, roster_.rank), " failed: rank ", rank, " ", failure.predicate);
}

void Health::keep(const Error& error) noexcept {
  if (const std::scoped_lock lock{mutex_}; !kept_) {
    kept_ = error;
    has_kept_ = true;
  }
  fast_paths_.make_wary();
}

void Health::throw_kept_now() {
  std::unique_lock lock{mutex_};
  has_kept_ = false;
  if (const std::optional<Error> error = std::exchange(kept_, std::nullopt)) {
    lock.unlock();
    raise(*error);
  }
}

void Health::mark_revoked(int by) noexcept {
  std::int32_t nobody = 0;
  revoked_by_.compare_exchange_strong(nobody, by + 1);
  fast_paths_.shut_all();
}

void Health::close() noexcept {
  fast_paths_.shut_all();
  last_revoked_by_ = revoked_by_.load();
  watch_revocation(last_revoked_by_);
  closed_ = true;
}

} // namespace farside::detail
