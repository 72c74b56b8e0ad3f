#pragma once

// Who serves each kind of operation between nodes, for the statistics and for farside-info.

#include "core/settings/setting_text.hpp"

#include <farside/settings.hpp>

#include <array>
#include <cstdint>
#include <string_view>

namespace farside {

enum class Service : std::uint8_t {
  transfers, ///< a lone put or get
  strided,   ///< the same, in up to 16 blocks
  dynamic,   ///< the same, in a region that has been used before
  runs,      ///< many small ones before a flush
  locks,
  signals,
  declared_atomics,
  atomics,
};

struct NamedService {
  Service service;
  std::string_view name;
};

inline constexpr std::array<NamedService, 8> services{{
    {Service::transfers, "transfers"},
    {Service::strided, "strided"},
    {Service::dynamic, "dynamic"},
    {Service::runs, "runs"},
    {Service::locks, "locks"},
    {Service::signals, "signals"},
    {Service::declared_atomics, "declared_atomics"},
    {Service::atomics, "atomics"},
}};

constexpr std::string_view offload_name(Offload level) {
  return setting_text::words_of(level).at(static_cast<std::size_t>(level));
}

/// Whether the target's card serves it, rather than its CPU, if all ranks have these settings.
inline bool card_serves(Service service, Offload level, const Settings& settings) noexcept {
  const bool transfers = level >= Offload::transfers && settings.transfer != TransferMode::batched;
  switch (service) {
  case Service::transfers:
  case Service::strided:
  case Service::dynamic: return transfers;
  case Service::runs:
    return transfers && (!settings.progress_thread || settings.transfer == TransferMode::native);
  case Service::locks:
  case Service::signals:
  case Service::declared_atomics: return level >= Offload::atomics;
  case Service::atomics:
    return level >= (settings.progress_thread ? Offload::coherent_atomics : Offload::atomics);
  }
  return false;
}

} // namespace farside
