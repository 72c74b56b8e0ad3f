#pragma once

#include <farside/detail/call.hpp>

#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace farside::detail {

/// The remote functions of a program, by numbers that all its processes share. Thread-safe.
class FunctionTable {
public:
  struct Entry {
    Runner runner = nullptr;
    const void* context = nullptr;
    friend bool operator==(const Entry&, const Entry&) = default;
  };

  /// Never 0. If two functions come to one number, neither can be found.
  std::uint64_t add(std::string_view name, Entry entry);
  /// Without a runner if there is none.
  [[nodiscard]] Entry find(std::uint64_t id) const;
  /// Never 0, and equal in processes that have the same functions.
  [[nodiscard]] std::uint64_t digest() const;

private:
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> entries_;
  std::uint64_t sum_ = 0;
};

} // namespace farside::detail
