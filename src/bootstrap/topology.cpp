#include "bootstrap/topology.hpp"

#include "core/align.hpp"
#include "core/os/proc.hpp"
#include "core/text.hpp"
#include "memory/shared_memory.hpp"

#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <new>
#include <tuple>
#include <vector>

namespace farside {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap empty_bitmap() {
  Bitmap bitmap{hwloc_bitmap_alloc(), hwloc_bitmap_free};
  if (!bitmap) {
    throw std::bad_alloc{};
  }
  return bitmap;
}

Bitmap bitmap_of(std::span<const unsigned> cpus) {
  Bitmap set = empty_bitmap();
  for (const unsigned cpu : cpus) {
    hwloc_bitmap_set(set.get(), cpu);
  }
  return set;
}

/// Once loaded it is only read, which hwloc allows from several threads at once.
class Topology {
public:
  enum class Devices : bool { without, with };

  explicit Topology(Devices devices) {
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) {
      fail(ErrorCode::system, "hwloc cannot start: ", errno_text(errno));
    }
    topology_.reset(topology);
    // These move the thread from core to core, wake accelerators or call X servers.
    for (const char* component : {"x86", "gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"}) {
      hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
    }
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (devices == Devices::with) {
      hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    }
    if (hwloc_topology_load(topology) != 0) {
      fail(ErrorCode::system, "hwloc cannot read the machine's topology: ", errno_text(errno));
    }
  }

  [[nodiscard]] Bitmap own_cpus() const {
    Bitmap cpus = empty_bitmap();
    if (hwloc_get_cpubind(get(), cpus.get(), HWLOC_CPUBIND_PROCESS) != 0) {
      hwloc_bitmap_copy(cpus.get(), hwloc_topology_get_topology_cpuset(get()));
    }
    return cpus;
  }

  /// Null if `cpus` span several. Of nodes with the same CPUs, hwloc lists ordinary memory first.
  [[nodiscard]] hwloc_obj_t node_holding(hwloc_const_cpuset_t cpus) const noexcept {
    hwloc_obj_t node = nullptr;
    do {
      node = hwloc_get_next_obj_by_type(get(), HWLOC_OBJ_NUMANODE, node);
    } while (node != nullptr && hwloc_bitmap_isincluded(cpus, node->cpuset) == 0);
    return node;
  }

  [[nodiscard]] int node_number(hwloc_const_cpuset_t cpus) const noexcept {
    const hwloc_obj* node = node_holding(cpus);
    return node != nullptr ? static_cast<int>(node->os_index) : -1;
  }

  [[nodiscard]] LocalityInfo locality(hwloc_const_cpuset_t cpus) const {
    const int cores = hwloc_get_nbobjs_by_type(get(), HWLOC_OBJ_CORE);
    return {.numa_node = node_number(cpus),
            .numa_nodes = hwloc_get_nbobjs_by_type(get(), HWLOC_OBJ_NUMANODE),
            .cores = cores > 0 ? cores : hwloc_get_nbobjs_by_type(get(), HWLOC_OBJ_PU),
            .nics = names_near(cpus)};
  }

  /// At one distance RDMA devices come first, and cards for which hwloc has no name last.
  [[nodiscard]] std::vector<bootstrap::Nic> nics_near(hwloc_const_cpuset_t cpus) const {
    std::vector<bootstrap::Nic> nics;
    const auto entry_for = [&](hwloc_obj_t object) -> bootstrap::Nic& {
      const std::string pci = pci_address_of(object);
      const auto known = std::ranges::find(nics, pci, &bootstrap::Nic::pci);
      return pci.empty() || known == nics.end()
                 ? nics.emplace_back(bootstrap::Nic{pci, {}, distance(object, cpus)})
                 : *known;
    };
    for (hwloc_obj_t device : devices_near(cpus)) {
      entry_for(device).names.emplace_back(device->name);
    }
    constexpr unsigned network_class = 0x02;
    for (hwloc_obj_t card = hwloc_get_next_pcidev(get(), nullptr); card != nullptr;
         card = hwloc_get_next_pcidev(get(), card)) {
      if (card->attr->pcidev.class_id >> 8 == network_class) {
        entry_for(card);
      }
    }
    std::ranges::stable_sort(nics, {}, &bootstrap::Nic::distance);
    return nics;
  }

  [[nodiscard]] hwloc_topology_t get() const noexcept { return topology_.get(); }

private:
  /// The CPUs in the smallest part of the machine that holds both `device` and `cpus`.
  [[nodiscard]] int distance(hwloc_obj_t device, hwloc_const_cpuset_t cpus) const noexcept {
    const hwloc_obj* part = hwloc_get_non_io_ancestor_obj(get(), device);
    while (part->parent != nullptr && hwloc_bitmap_isincluded(cpus, part->cpuset) == 0) {
      part = part->parent;
    }
    return hwloc_bitmap_weight(part->cpuset);
  }

  /// Of a card, or of the card that a device is on.
  [[nodiscard]] static std::string pci_address_of(const hwloc_obj* object) {
    const hwloc_obj* const card = object->type == HWLOC_OBJ_PCI_DEVICE ? object : object->parent;
    if (card->type != HWLOC_OBJ_PCI_DEVICE) {
      return {};
    }
    const auto& pci = card->attr->pcidev;
    return bootstrap::pci_address(pci.domain, pci.bus, pci.dev, pci.func);
  }

  /// RDMA devices and IP interfaces. At one distance the former come first.
  [[nodiscard]] std::vector<hwloc_obj_t> devices_near(hwloc_const_cpuset_t cpus) const {
    const auto is_plain = [](hwloc_obj_t device) {
      return device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK;
    };
    std::vector<hwloc_obj_t> devices;
    for (hwloc_obj_t device = hwloc_get_next_osdev(get(), nullptr); device != nullptr;
         device = hwloc_get_next_osdev(get(), device)) {
      const bool rdma = device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
      if ((is_plain(device) || rdma) && device->name != nullptr) {
        devices.push_back(device);
      }
    }
    std::ranges::sort(devices, {}, [&](hwloc_obj_t device) {
      return std::tuple{distance(device, cpus), is_plain(device), std::string_view{device->name}};
    });
    return devices;
  }

  [[nodiscard]] std::vector<std::string> names_near(hwloc_const_cpuset_t cpus) const {
    std::vector<std::string> names;
    std::ranges::transform(devices_near(cpus), std::back_inserter(names), &hwloc_obj::name);
    return names;
  }

  std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> topology_{
      nullptr, hwloc_topology_destroy};
};

/// Spares such a machine the milliseconds that hwloc takes, unless the user describes another.
bool has_only_node_zero() {
  static const bool only = read_text("/sys/devices/system/node/online") == "0\n" &&
                           std::getenv("HWLOC_XMLFILE") == nullptr &&
                           std::getenv("HWLOC_SYNTHETIC") == nullptr;
  return only;
}

const Topology& machine() {
  static const Topology& topology = *new Topology{Topology::Devices::without}; // outlives statics
  return topology;
}

/// Empty if there is no such folder.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code missing;
  return {std::filesystem::directory_iterator{folder, missing}, {}};
}

} // namespace

int bootstrap::numa_node() {
  return has_only_node_zero() ? 0 : machine().node_number(machine().own_cpus().get());
}

int bootstrap::numa_node_of(const cpu_set_t& cpus) {
  if (has_only_node_zero()) {
    return 0;
  }
  std::vector<unsigned> numbers;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) {
      numbers.push_back(cpu);
    }
  }
  return machine().node_number(bitmap_of(numbers).get());
}

std::vector<bootstrap::Nic> bootstrap::nics() {
  const Topology topology{Topology::Devices::with};
  return topology.nics_near(topology.own_cpus().get());
}

std::vector<bootstrap::Nic> bootstrap::nics_of(std::span<const unsigned> cpus) {
  return Topology{Topology::Devices::with}.nics_near(bitmap_of(cpus).get());
}

bool bootstrap::has_rdma_card(const std::string& name) {
  namespace fs = std::filesystem;
  const auto is_named = [&](const fs::path& card) {
    std::error_code unreadable;
    return name.empty() || card.filename() == name.substr(0, name.find(':')) ||
           fs::exists(card / "device/net" / name, unreadable);
  };
  const auto is_active = [](const fs::path& port) {
    return read_text(port / "state").ends_with(" ACTIVE\n");
  };
  const auto is_usable = [&](const fs::path& card) {
    return is_named(card) && std::ranges::any_of(entries_of(card / "ports"), is_active);
  };
  return std::ranges::any_of(entries_of("/sys/class/infiniband"), is_usable) ||
         std::ranges::any_of(entries_of("/sys/class/cxi"), is_named);
}

LocalityInfo bootstrap::locality_of(std::span<const unsigned> cpus) {
  return Topology{Topology::Devices::with}.locality(bitmap_of(cpus).get());
}

void bootstrap::place_here(std::span<std::byte> memory) noexcept try {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::uintptr_t first = align_up(address, page_size());
  const std::uintptr_t end = align_down(address + memory.size(), page_size());
  if (first >= end || has_only_node_zero()) {
    return;
  }
  // Without HWLOC_MEMBIND_STRICT this is a preference: a full node spills over to the others.
  if (const hwloc_obj* node = machine().node_holding(machine().own_cpus().get())) {
    hwloc_set_area_membind(machine().get(), memory.data() + (first - address), end - first,
                           node->nodeset, HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET);
  }
} catch (const std::exception&) {
  // Without a topology the kernel's own choice stands.
}

LocalityInfo locality() {
  const Topology topology{Topology::Devices::with};
  return topology.locality(topology.own_cpus().get());
}

} // namespace farside
