#pragma once

#include <farside/export.h>

#include <memory>

namespace farside {

namespace detail {
class ContextLease;
struct Access;
} // namespace detail

/// A thread's own queues and network resources, from `Runtime::context()`. Operations through
/// `window.on(context)` share no lock with other contexts, and its flush waits only for them.
class FARSIDE_API Context {
public:
  /// Sends this context's batches and takes its completions, and serves other ranks if no thread
  /// does. True if anything happened.
  bool progress() const;

private:
  friend struct detail::Access;
  explicit Context(std::shared_ptr<detail::ContextLease> state) noexcept
      : state_{std::move(state)} {}
  std::shared_ptr<detail::ContextLease> state_;
};

} // namespace farside
