#pragma once

// What --check and --tune try between two nodes.

#include "core/settings/services.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace farside::info {

enum class Verb : std::uint8_t { put, get, add, fetch_add, compare_swap, signal };
enum class Shape : std::uint8_t {
  contiguous,
  strided,   ///< one operation, on every eighth word
  scattered, ///< an operation for each of those words
};
/// What completes a round.
enum class Epoch : std::uint8_t { flush, exclusive_lock, shared_lock, lock_all };

/// One round of operations on 64-bit words. The service chooses the window.
struct Pattern {
  Service service;
  Verb verb;
  std::size_t words = 1;
  Shape shape = Shape::contiguous;
  Epoch epoch = Epoch::flush;
  bool signals = false;

  [[nodiscard]] std::size_t bytes() const { return words * sizeof(std::uint64_t); }
  [[nodiscard]] std::size_t stride() const { return shape == Shape::contiguous ? 1 : 8; }
  [[nodiscard]] std::string name() const;
};

/// The one that stands for a service in --check.
Pattern sample_of(Service service);
/// Those of --tune. Contiguous transfers come by rising size.
std::vector<Pattern> all_patterns();

} // namespace farside::info
