#pragma once

#include "transport/backend.hpp"
#include "transport/peer.hpp"
#include "window/native/directory.hpp"

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

namespace farside::detail {

/// Memory that back ends may access natively, by `Via`.
using Registrations = std::array<std::unique_ptr<transport::Registration>, 2>;

/// What is attached to a dynamic window, by offset. An origin has a key for one transfer, by a pin;
/// until the owner recalls it, by a lease; or from the Directory, where it checks it each time.
class Regions {
public:
  struct Region {
    std::uint64_t offset;
    std::span<std::byte> memory;
    Registrations registrations;
    std::vector<int> pins = {}; ///< the ranks with a native transfer under way, once for each
    std::set<int> lessees = {};
    std::optional<DirectorySlot> listed = std::nullopt;
    bool detaching = false;
  };

  /// Throws `attach` if it overlaps another.
  Region& add(Region region);
  /// Throws `attach` if none starts there.
  Region& starting_at(const void* base);
  void remove(const Region& region);
  void clear() noexcept;

  /// The one that holds all of these bytes, or null.
  Region* holding(std::uint64_t offset, std::uint64_t bytes) noexcept;
  /// The address of these bytes, which may span adjacent regions, or null.
  [[nodiscard]] std::byte* locate(std::uint64_t offset, std::uint64_t bytes) const noexcept;

private:
  using ByOffset = std::map<std::uint64_t, Region>;

  ByOffset by_offset_;
  std::unordered_map<const void*, ByOffset::iterator> by_base_;
  /// Empty regions hold nothing and overlap nothing, but can be detached.
  std::multimap<const void*, Region> empty_;
};

} // namespace farside::detail
