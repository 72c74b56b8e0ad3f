#include "window/native/directory_reader.hpp"

#include "window/native/transfers.hpp"

#include <algorithm>

namespace farside::detail {
namespace {

constexpr std::size_t records_per_read = 32;

std::unique_ptr<transport::RemoteKey> key_in(const Line& line, const DirectoryRecord& record) {
  return line.stream().unpack_key(
      std::span{record.key}.first(std::min<std::size_t>(record.key_bytes, record.key.size())));
}

} // namespace

std::vector<DirectoryRecord> DirectoryReader::read(const Line& line, DirectorySlot first,
                                                   std::size_t count) const {
  const auto records = std::make_shared<std::vector<DirectoryRecord>>(count);
  const Destination page{line, first.page == 0 ? line.segment_key()
                                               : further_pages_[first.page - 1].get()};
  line.lend(records, [&] {
    start_block(line, page, Action::get, first.index * sizeof(DirectoryRecord),
                std::as_writable_bytes(std::span{*records}), Purpose::own);
    line.await_natives(line.target.posted);
  });
  return std::move(*records);
}

DirectoryRecord DirectoryReader::read_twice(const Line& line, DirectorySlot slot) const {
  const std::uint64_t serial = read(line, slot, 1).front().serial;
  const DirectoryRecord record = serial != 0 ? read(line, slot, 1).front() : DirectoryRecord{};
  return record.serial == serial ? record : DirectoryRecord{};
}

bool DirectoryReader::has_page(const Line& line, std::size_t page) {
  if (page > further_pages_.size()) {
    const DirectoryRecord link = read_twice(line, {page - 1, 0});
    if (link.serial != 0 && page > further_pages_.size()) { // another thread may have been faster
      further_pages_.push_back(key_in(line, link));
    }
  }
  return page <= further_pages_.size();
}

std::optional<DirectorySlot> DirectoryReader::take_sighting(std::uint64_t offset) {
  auto place = sightings_.upper_bound(offset);
  if (place == sightings_.begin()) {
    return std::nullopt;
  }
  --place;
  if (offset - place->first >= place->second.bytes) {
    return std::nullopt;
  }
  return sightings_.extract(place).mapped().slot;
}

std::optional<DirectorySlot> DirectoryReader::search(const Line& line, std::uint64_t offset) {
  for (DirectorySlot next : {recent_, DirectorySlot{}}) {
    for (; has_page(line, next.page); next = {next.page + 1, 1}) {
      while (next.index < records_in_page(next.page)) {
        const std::size_t left = records_in_page(next.page) - next.index;
        std::optional<DirectorySlot> found;
        for (const DirectoryRecord& record : read(line, next, std::min(left, records_per_read))) {
          if (record.holds(offset)) {
            found = recent_ = next;
          } else if (record.serial != 0) {
            sightings_[record.offset] = {record.bytes, next};
          }
          ++next.index;
        }
        if (found) {
          return found;
        }
      }
    }
  }
  return std::nullopt;
}

KnownRegions::Entry DirectoryReader::find(const Line& line, KnownRegions& known,
                                          std::uint64_t offset) {
  if (KnownRegions::Entry region = known.find(offset)) {
    if (read(line, region->slot, 1).front().serial == region->serial) {
      return region;
    }
    known.drop(offset, 1);
  }
  // Nobody tells us of a detach. Past twice what the directory can hold, most is out of date.
  if (known.size() + sightings_.size() > 4 * records_in_page(further_pages_.size() + 1)) {
    known.drop(0, INT64_MAX);
    sightings_.clear();
  }
  for (;;) {
    std::optional<DirectorySlot> slot = take_sighting(offset);
    if (!slot && !(slot = search(line, offset))) {
      return nullptr;
    }
    if (const DirectoryRecord record = read_twice(line, *slot); record.holds(offset)) {
      return known.add({record.offset, record.bytes, key_in(line, record), *slot, record.serial});
    }
  }
}

} // namespace farside::detail
