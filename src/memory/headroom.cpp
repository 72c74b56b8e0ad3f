#include "memory/headroom.hpp"

#include "core/os/proc.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

namespace farside {
namespace {

struct CgroupNames {
  const char* limit;
  const char* usage;
  std::string_view active_cache;
  std::string_view inactive_cache;
};
constexpr CgroupNames version_1_names{"/memory.limit_in_bytes", "/memory.usage_in_bytes",
                                      "total_active_file ", "total_inactive_file "};
constexpr CgroupNames version_2_names{"/memory.max", "/memory.current", "active_file ",
                                      "inactive_file "};

std::optional<std::uint64_t> value_in(std::string_view table, std::string_view key) {
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with(key)) {
      return leading_number(line.substr(key.size()));
    }
  }
  return std::nullopt;
}

bool lists_memory(std::string_view controllers) {
  const auto names = split(controllers, ',');
  return std::find(names.begin(), names.end(), "memory") != names.end();
}

/// This process's group in one hierarchy, from lines of the form "number:controllers:group".
std::optional<std::string_view> own_group(std::string_view memberships, bool version_2) {
  for (std::string_view line : split(memberships, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    if (version_2 ? controllers.empty() : lists_memory(controllers)) {
      return line.substr(line.find(':') + 1);
    }
  }
  return std::nullopt;
}

void tighten(Headroom& headroom, const std::string& folder, const CgroupNames& names) {
  // No limit reads as "max" in version 2, and as nearly 2^63 in version 1.
  const auto limit = leading_number(read_text(folder + names.limit));
  if (!limit || *limit >= std::uint64_t{1} << 62) {
    return;
  }
  const std::uint64_t usage = leading_number(read_text(folder + names.usage)).value_or(0);
  const std::string stat = read_text(folder + "/memory.stat");
  const std::uint64_t cache = value_in(stat, names.active_cache).value_or(0) +
                              value_in(stat, names.inactive_cache).value_or(0);
  const std::uint64_t left = *limit - std::min(*limit, usage - std::min(usage, cache));
  if (left < headroom.bytes) {
    headroom = {left, "the cgroup " + folder};
  }
}

} // namespace

MemoryGauge::MemoryGauge(std::string root) : root_{std::move(root)} {
  const std::string table = read_text(root_ + "/proc/self/mountinfo");
  has_read_mounts_ = !table.empty();
  for (const std::string_view line : split(table, '\n')) {
    // "id parent device group folder options [tags] - type source options"
    const auto fields = split(line, ' ');
    if (fields.size() < 10) {
      continue;
    }
    const std::string_view type = fields[fields.size() - 3];
    if (type == "cgroup2" || (type == "cgroup" && lists_memory(fields.back()))) {
      const std::string_view group = fields[3] == "/" ? "" : fields[3];
      mounts_.push_back({type == "cgroup2", std::string{group}, root_ + std::string{fields[4]}});
    }
  }
}

Headroom MemoryGauge::read() const {
  Headroom headroom;
  if (const auto kibibytes = value_in(read_text(root_ + "/proc/meminfo"), "MemAvailable:")) {
    headroom = {*kibibytes * 1024, "this machine"};
  }
  const std::string memberships = read_text(root_ + "/proc/self/cgroup");
  for (const Mount& mount : mounts_) {
    const auto group = own_group(memberships, mount.version_2);
    if (!group || !group->starts_with(mount.group)) {
      continue;
    }
    const CgroupNames& names = mount.version_2 ? version_2_names : version_1_names;
    std::string folder = mount.folder;
    tighten(headroom, folder, names);
    for (const std::string_view level : split(group->substr(mount.group.size()), '/')) {
      tighten(headroom, folder.append("/").append(level), names);
    }
  }
  return headroom;
}

} // namespace farside
