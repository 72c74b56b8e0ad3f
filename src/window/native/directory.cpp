#include "window/native/directory.hpp"

#include <algorithm>
#include <atomic>

namespace farside::detail {

Directory::Directory(transport::Backend& network) : network_{network} { add_page(); }

void Directory::add_page() {
  const std::size_t number = pages_.size();
  Page page{std::vector<DirectoryRecord>(records_in_page(number)), nullptr};
  page.registration = network_.register_memory(std::as_writable_bytes(std::span{page.records}));
  pages_.reserve(number + 1);
  free_.reserve(2 * page.records.size());
  if (number != 0) {
    publish({number - 1, 0}, 0, 0, page.registration->key());
  }
  for (std::size_t index = page.records.size() - 1; index > 0; --index) {
    free_.push_back({number, index});
  }
  pages_.push_back(std::move(page));
}

void Directory::publish(DirectorySlot slot, std::uint64_t offset, std::uint64_t bytes,
                        ByteSpan key) {
  DirectoryRecord& record = pages_[slot.page].records[slot.index];
  if (key.size() > record.key.size()) {
    fail(ErrorCode::limit_exceeded, "the network's key for a region has ", key.size(),
         " bytes, and a window without progress threads has room for ", record.key.size());
  }
  // A card that reads the new contents must not find the serial that `remove` has cleared.
  std::atomic_thread_fence(std::memory_order_release);
  record.offset = offset;
  record.bytes = bytes;
  record.key_bytes = key.size();
  std::copy(key.begin(), key.end(), record.key.begin());
  std::atomic_ref{record.serial}.store(++serials_);
}

DirectorySlot Directory::add(std::uint64_t offset, std::uint64_t bytes, ByteSpan key) {
  if (free_.empty()) {
    add_page();
  }
  const DirectorySlot slot = free_.back();
  publish(slot, offset, bytes, key);
  free_.pop_back();
  return slot;
}

void Directory::remove(DirectorySlot slot) noexcept {
  std::atomic_ref{pages_[slot.page].records[slot.index].serial}.store(0);
  free_.push_back(slot);
}

} // namespace farside::detail
