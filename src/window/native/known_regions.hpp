#pragma once

#include "transport/stream/stream.hpp"
#include "window/native/directory.hpp"

#include <map>
#include <memory>
#include <vector>

namespace farside::detail {

/// A region that another rank has attached. An operation that is being posted shares it.
struct KnownRegion {
  std::uint64_t offset;
  std::uint64_t bytes;
  std::unique_ptr<transport::RemoteKey> key;
  /// Where the directory listed it, and as what.
  DirectorySlot slot = {};
  std::uint64_t serial = 0;
  /// No native operation past this number uses the key.
  std::uint64_t last_native = 0;
};

/// What one port knows of one rank's regions. Used under the worker's lock.
class KnownRegions {
public:
  using Entry = std::shared_ptr<KnownRegion>;

  explicit KnownRegions(transport::Stream& stream) noexcept : stream_{stream} {}
  KnownRegions(const KnownRegions&) = delete;
  KnownRegions& operator=(const KnownRegions&) = delete;
  ~KnownRegions();

  [[nodiscard]] std::size_t size() const noexcept { return by_offset_.size(); }
  /// The one that holds that byte, or null.
  [[nodiscard]] Entry find(std::uint64_t offset) const noexcept;
  /// Drops those that it overlaps, which are out of date.
  Entry add(KnownRegion region);
  /// From now on `find` misses those that overlap these bytes. Their keys stay while in use.
  void drop(std::uint64_t offset, std::uint64_t bytes);
  /// Whether a region at `offset` that was dropped may still be touched.
  [[nodiscard]] bool is_in_use(std::uint64_t offset) const noexcept;

  /// Leases that have been asked for, and are not yet entered.
  int asking = 0;

private:
  [[nodiscard]] bool is_idle(const Entry& region) const noexcept {
    return region.use_count() == 1 && stream_.natives().retired() >= region->last_native;
  }

  transport::Stream& stream_;
  std::map<std::uint64_t, Entry> by_offset_;
  std::multimap<std::uint64_t, Entry> dropped_;
};

} // namespace farside::detail
