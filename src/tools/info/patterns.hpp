#pragma once

// What --check and --tune try between two nodes.

#include "core/settings/services.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace farside::info {

enum class Verb : std::uint8_t { put, get, add, fetch_add, compare_swap, signal, nothing };
enum class Shape : std::uint8_t {
  contiguous,
  strided,   ///< one operation, on blocks with gaps between them
  scattered, ///< an operation for each such block
};
/// What completes a round.
enum class Epoch : std::uint8_t { flush, exclusive_lock, shared_lock, lock_all };

/// One round of operations on 64-bit words. The service chooses the window.
struct Pattern {
  Service service;
  Verb verb;
  std::size_t words = 1; ///< in a block
  std::size_t blocks = 1;
  Shape shape = Shape::contiguous;
  Epoch epoch = Epoch::flush;
  bool signals = false;

  [[nodiscard]] std::size_t block_bytes() const { return words * sizeof(std::uint64_t); }
  /// In words, from one block to the next.
  [[nodiscard]] std::size_t stride() const { return words + (shape == Shape::contiguous ? 0 : 7); }
  /// Where the origin's word `index` lies at the target.
  [[nodiscard]] std::size_t place_of(std::size_t index) const {
    return index / words * stride() + index % words;
  }
  [[nodiscard]] std::string name() const;
};

/// The one that stands for a service in --check.
Pattern sample_of(Service service);
/// Those of --tune.
std::vector<Pattern> all_patterns();
/// The length of the runs among them that differ only in the size of their puts.
inline constexpr std::size_t sized_run = 128;

} // namespace farside::info
