#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace farside::profile {

/// What a call's time is put down to. The file has their names and their order.
enum class CallKind : std::uint8_t {
  single_get, ///< a flush that waited for nothing but one small get
  single_put,
  single_atomic,
  flush,
  request,
  issue, ///< a large copy, a list, or a wait for room
  lock,
  unlock,
  // The rest wait for other ranks' programs.
  fence,
  epoch, ///< start, complete and wait
  signal,
  barrier,
  collective,
  window, ///< making and freeing
};

inline constexpr std::array<std::string_view, 14> kind_names{
    "single_get", "single_put", "single_atomic", "flush",  "request", "issue",      "lock",
    "unlock",     "fence",      "epoch",         "signal", "barrier", "collective", "window"};
inline constexpr std::size_t kinds = kind_names.size();

constexpr std::size_t index_of(CallKind kind) noexcept { return static_cast<std::size_t>(kind); }
constexpr std::string_view name_of(CallKind kind) { return kind_names.at(index_of(kind)); }
constexpr bool is_idle(CallKind kind) noexcept { return kind >= CallKind::fence; }

} // namespace farside::profile
