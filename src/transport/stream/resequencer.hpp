#pragma once

#include "core/bytes.hpp"

#include <cstdint>
#include <map>

namespace farside::transport {

/// Puts one direction of a stream back in order, since no back end promises any.
class Resequencer {
public:
  /// Calls `handle` on each message whose turn has come. False if this one is a duplicate, or
  /// further ahead than a sender gets.
  template <class Handle> bool accept(std::uint32_t sequence, ByteSpan message, Handle handle) {
    if (sequence != next_) [[unlikely]] {
      return sequence - next_ < max_ahead && persist([&] {
               return early_.try_emplace(sequence, message.begin(), message.end()).second;
             });
    }
    handle(message);
    for (++next_; !early_.empty(); ++next_) {
      const auto held = early_.extract(next_);
      if (!held) {
        break;
      }
      handle(ByteSpan{held.mapped()});
    }
    return true;
  }

private:
  static constexpr std::uint32_t max_ahead = 1 << 12;

  std::uint32_t next_ = 0;
  std::map<std::uint32_t, Bytes> early_;
};

} // namespace farside::transport
