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

/// "card", "cpu" (the target's) or "both", if all ranks have these settings.
inline std::string_view server_of(Service service, Offload level, const Settings& settings) {
  const auto card_if = [](bool serves) { return serves ? "card" : "cpu"; };
  const bool transfers = level >= Offload::transfers && settings.transfer != TransferMode::batched;
  const bool runs_turn_to_batches =
      settings.progress_thread && settings.transfer == TransferMode::automatic &&
      (settings.native_threshold == 0 || settings.native_threshold > sizeof(std::uint64_t));
  switch (service) {
  case Service::transfers:
  case Service::strided:
  case Service::dynamic: return card_if(transfers);
  case Service::runs: return transfers && runs_turn_to_batches ? "both" : card_if(transfers);
  case Service::locks:
  case Service::signals:
  case Service::declared_atomics: return card_if(level >= Offload::atomics);
  case Service::atomics: break;
  }
  return card_if(level >=
                 (settings.progress_thread ? Offload::coherent_atomics : Offload::atomics));
}

} // namespace farside
