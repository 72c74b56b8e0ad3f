#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace farside {

/// A number for each rank, in as little memory as the numbers allow: as runs that rise in equal
/// steps, or else packed into the bits that their range needs. It never changes.
class Column {
public:
  Column() = default;
  explicit Column(std::span<const std::uint64_t> values);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  std::uint64_t operator[](std::size_t index) const noexcept {
    return runs_.size() == 1 ? runs_.front().at(index) : look_up(index);
  }
  /// The first index with that value. It may have to read them all.
  [[nodiscard]] std::optional<std::size_t> find(std::uint64_t value) const noexcept;
  [[nodiscard]] std::size_t heap_bytes() const noexcept {
    return runs_.capacity() * sizeof(Run) + words_.capacity() * sizeof(std::uint64_t);
  }

private:
  struct Run {
    std::size_t start;
    std::uint64_t first;
    std::uint64_t step; ///< wraps round to fall

    [[nodiscard]] std::uint64_t at(std::size_t index) const noexcept {
      return first + step * (index - start);
    }
  };

  [[nodiscard]] std::uint64_t look_up(std::size_t index) const noexcept;

  std::size_t size_ = 0;
  std::vector<Run> runs_;
  // Without runs: what each exceeds the least by.
  std::vector<std::uint64_t> words_;
  std::uint64_t least_ = 0;
  std::size_t bits_ = 0;
};

} // namespace farside
