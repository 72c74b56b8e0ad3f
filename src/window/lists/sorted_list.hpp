#pragma once

#include "data/scattered.hpp"
#include "team/roster.hpp"
#include "window/health.hpp"
#include "window/segments.hpp"

#include <farside/list.hpp>

#include <memory>
#include <vector>

namespace farside::detail {

/// A list, or a stretch of one, grouped by rank. Each rank's elements keep their order.
class SortedList {
public:
  /// Positions have 32 bits.
  static constexpr std::size_t longest = UINT32_MAX;

  struct Share {
    int rank;
    std::uint32_t first;
    std::uint32_t count;
    /// Which of them has the highest offset, once `note_extents` has looked.
    std::uint32_t highest = 0;
  };

  explicit SortedList(std::size_t element_bytes) noexcept : element_bytes_{element_bytes} {}

  /// Replaces the contents by `count` elements of `list` from `start` on, which have been checked.
  /// The shares begin after the caller's rank and end with it, so that the ranks spread their load
  /// and each has sent before it works on its own.
  void sort(const LocationList& list, std::size_t start, std::size_t count,
            const team::Roster& roster);
  void note_extents() noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t element_bytes() const noexcept { return element_bytes_; }
  [[nodiscard]] std::span<const Share> shares() const noexcept { return shares_; }
  [[nodiscard]] std::uint64_t offset(std::size_t i) const noexcept { return offsets_[i]; }
  [[nodiscard]] std::size_t position(std::size_t i) const noexcept {
    return start_ + positions_[i];
  }
  /// With the buffers of `operation`, which has the whole list.
  [[nodiscard]] Scattered elements(const Share& share,
                                   const ListOperation& operation) const noexcept;

private:
  /// One pass for each rank, with no branch.
  template <class Read> void sift(Read read, const team::Roster& roster);
  template <class Read> void count_and_place(Read read, const team::Roster& roster);

  std::size_t element_bytes_;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::vector<Share> shares_;
  // Not vectors, which would be zeroed first.
  std::unique_ptr<std::uint64_t[]> offsets_;   // NOLINT(*-avoid-c-arrays)
  std::unique_ptr<std::uint32_t[]> positions_; // NOLINT(*-avoid-c-arrays)
};

/// Throws, naming the call and the cause, unless a window can take a list.
struct ListCheck {
  const char* call;
  const Segments& segments;
  const team::Roster& roster;
  const Health& window;

  /// All but its locations.
  void buffers(const ListOperation& operation) const;
  /// Names the position of a bad one.
  void locations(const LocationList& list, std::size_t element_bytes) const;
  /// The same, and returns all of it in sorted form.
  [[nodiscard]] std::shared_ptr<const SortedList> sorted(const LocationList& list,
                                                         std::size_t element_bytes) const;

private:
  template <class... Parts> [[noreturn]] void reject(ErrorCode code, const Parts&... parts) const;
  void location(std::size_t position, Address address, std::size_t element_bytes) const;
};

/// Null unless `list` is prepared and not empty.
const std::shared_ptr<const SortedList>* prepared_form(const LocationList& list) noexcept;

} // namespace farside::detail
