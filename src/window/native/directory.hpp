#pragma once

// A dynamic window's regions, listed in registered memory, so that other ranks can find them when
// their owner has no thread to answer. directory_reader.hpp is the other side.

#include "transport/backend.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace farside::detail {

/// Describes a region. The first record of each page describes the next page instead.
struct DirectoryRecord {
  std::uint64_t serial = 0; ///< 0 if the record is free, and never used twice. It is written last
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::uint64_t key_bytes = 0;
  std::array<std::byte, 224> key = {};

  [[nodiscard]] bool holds(std::uint64_t some) const noexcept {
    return serial != 0 && some - offset < bytes;
  }
  friend bool operator==(const DirectoryRecord&, const DirectoryRecord&) = default;
};

struct DirectorySlot {
  std::size_t page = 0;
  std::size_t index = 1;
};

/// Pages double, and stay where they are until the window ends.
constexpr std::size_t records_in_page(std::size_t page) noexcept { return std::size_t{16} << page; }

/// Used under the first worker's lock.
class Directory {
public:
  explicit Directory(transport::Backend& network);

  /// Of the first page.
  [[nodiscard]] Bytes key() const { return pages_.front().registration->key(); }
  DirectorySlot add(std::uint64_t offset, std::uint64_t bytes, ByteSpan key);
  void remove(DirectorySlot slot) noexcept;

private:
  struct Page {
    std::vector<DirectoryRecord> records;
    std::unique_ptr<transport::Registration> registration;
  };

  void add_page();
  void publish(DirectorySlot slot, std::uint64_t offset, std::uint64_t bytes, ByteSpan key);

  transport::Backend& network_;
  std::vector<Page> pages_;
  std::vector<DirectorySlot> free_; ///< has room for all
  std::uint64_t serials_ = 0;
};

} // namespace farside::detail
