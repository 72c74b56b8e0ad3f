#pragma once

// One seed's random program, on its random cluster, with its random faults.

#include <cstdint>
#include <optional>
#include <string>

namespace farside::simulation {

/// Something wrong that the simulator can do itself, to show that its checks notice.
enum class Sabotage : std::uint8_t { none, spoilt_writes, unreported_deaths };

/// What a trial that has ended well came to.
struct Record {
  std::uint64_t history = 0;
  int ranks = 0;
  int values_checked = 0;
  int errors = 0; ///< that ranks caught
  // Whether it had each of these.
  int deaths = 0;
  int resets = 0;
  int stops = 0;
  int desertions = 0;
  int revocations = 0;
  int large_team = 0;
  int card = 0;

  Record& operator+=(const Record& other) noexcept;
};

/// Nothing if it has not ended well. `log` then says what the ranks did, and the verdict.
std::optional<Record> run_trial(std::uint64_t seed, std::string& log,
                                Sabotage sabotage = Sabotage::none);

} // namespace farside::simulation
