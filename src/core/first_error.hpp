#pragma once

#include "core/shortage.hpp"

#include <farside/error.hpp>

#include <optional>

namespace farside {

/// For steps that must all be taken even if one fails, as when other ranks wait for them.
class FirstError {
public:
  /// False if `step` threw.
  template <class Step> bool run(Step&& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      first_ = first_.value_or(error);
    } catch (const std::bad_alloc&) {
      first_ = first_.value_or(out_of_memory_error);
    }
    return false;
  }

  [[nodiscard]] bool any() const noexcept { return first_.has_value(); }

  /// The rank for whose loss it has failed, or `no_rank`.
  [[nodiscard]] int lost_rank() const noexcept {
    return first_ && first_->code() == ErrorCode::peer_failed ? first_->rank() : no_rank;
  }

  void rethrow() const {
    if (first_) [[unlikely]] {
      throw Error{*first_};
    }
  }

private:
  std::optional<Error> first_;
};

} // namespace farside
