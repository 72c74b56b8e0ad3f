#pragma once

#include "window/native/line.hpp"

#include <functional>

namespace farside::detail {

/// The registered memory that one operation reaches: a segment, or regions of a dynamic window.
/// It begins and ends under the worker's lock.
class Destination {
public:
  struct Place {
    transport::RemoteMemory memory;
    std::uint64_t room; ///< the bytes from there that have the same key
  };

  /// `key` is that of the segment, or null for regions.
  Destination(const Line& line, transport::RemoteKey* key, std::uint64_t first = 0) noexcept
      : line_{line}, key_{key}, first_{first} {}
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination() {
    for (const auto& [end, region] : regions_) {
      region->last_native = line_.target.posted;
    }
  }

  /// Gets the regions of all that `transfer` touches from `find`. False if one is missing.
  bool cover(const Transfer& transfer,
             const std::function<KnownRegions::Entry(std::uint64_t)>& find);

  [[nodiscard]] Place at(std::uint64_t offset) const {
    return key_ != nullptr ? Place{line_.at(*key_, offset - first_), UINT64_MAX}
                           : in_region(offset);
  }

private:
  [[nodiscard]] Place in_region(std::uint64_t offset) const;

  const Line& line_;
  transport::RemoteKey* key_;
  std::uint64_t first_;                                  ///< the offset of the key's first byte
  std::map<std::uint64_t, KnownRegions::Entry> regions_; ///< by their ends
};

} // namespace farside::detail
