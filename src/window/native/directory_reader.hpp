#pragma once

#include "window/native/known_regions.hpp"

#include <optional>

namespace farside::detail {

struct Line;

/// Finds one rank's regions by reading its Directory with the card. Used under the worker's lock,
/// which it gives up while it waits.
class DirectoryReader {
public:
  /// The region that holds that byte now, or null. One that is `known` costs one read.
  KnownRegions::Entry find(const Line& line, KnownRegions& known, std::uint64_t offset);

private:
  struct Sighting {
    std::uint64_t bytes;
    DirectorySlot slot;
  };

  [[nodiscard]] std::vector<DirectoryRecord> read(const Line& line, DirectorySlot first,
                                                  std::size_t count) const;
  /// Free if it was changing. A read that sees a serial may have seen older bytes beside it.
  [[nodiscard]] DirectoryRecord read_twice(const Line& line, DirectorySlot slot) const;
  bool has_page(const Line& line, std::size_t page);
  std::optional<DirectorySlot> take_sighting(std::uint64_t offset);
  std::optional<DirectorySlot> search(const Line& line, std::uint64_t offset);

  std::vector<std::unique_ptr<transport::RemoteKey>> further_pages_;
  /// What searches have passed, by offset, so that many regions cost one search. Only hints.
  std::map<std::uint64_t, Sighting> sightings_;
  /// Where the last search ended. A region that is attached later is most likely just behind it.
  DirectorySlot recent_;
};

} // namespace farside::detail
