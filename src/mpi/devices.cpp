#include "mpi/devices.hpp"

#include "mpi/failure.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

namespace farside::mpi {
namespace {

// The driver's interface is stable, so these stand in for its header.
using PointerQuery = int(unsigned count, int* attributes, void** values, std::uintptr_t address);
constexpr int memory_type_attribute = 2;
constexpr int is_managed_attribute = 8;
constexpr unsigned device_memory_type = 2;

std::atomic<PointerQuery*> pointer_query = nullptr;

/// Null unless it is among the loaded libraries. Asking dlopen by name would search the disk.
const char* driver_path() noexcept {
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        // It counts the libraries loaded so far, and most calls come when there is no new one.
        static std::atomic<std::uint64_t> loads_seen = 0;
        if (*object->dlpi_name == '\0' &&
            loads_seen.exchange(object->dlpi_adds) == object->dlpi_adds) {
          return 1;
        }
        const std::string_view name = object->dlpi_name;
        if (!name.substr(name.rfind('/') + 1).starts_with("libcuda.so")) {
          return 0;
        }
        loads_seen = 0; // so that another thread that comes meanwhile finds it too
        *static_cast<const char**>(found) = object->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return path;
}

std::string value_of(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int found = 0;
  check_host(PMPI_Info_get(info, key, value.size() - 1, value.data(), &found), "MPI_Info_get");
  std::string list = found != 0 ? value.data() : "";
  std::erase(list, ' ');
  return list;
}

/// Whether `matches` any of a list of kinds, such as "system,cuda:device".
template <class Match> bool any_kind(std::string_view list, Match matches) {
  const std::size_t comma = list.find(',');
  const std::string_view kind = list.substr(0, comma);
  return matches(kind.substr(0, kind.find(':')), kind.ends_with(":host")) ||
         (comma != std::string_view::npos && any_kind(list.substr(comma + 1), matches));
}

bool is_vendors(std::string_view family) {
  return family == "cuda" || family == "rocm" || family == "level_zero";
}

} // namespace

bool has_device_driver() noexcept {
  if (pointer_query.load(std::memory_order_acquire) == nullptr) {
    const char* const path = driver_path();
    // The reference is kept, so that the function stays.
    if (void* const driver = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr) {
      pointer_query = reinterpret_cast<PointerQuery*>(dlsym(driver, "cuPointerGetAttributes"));
    }
  }
  return pointer_query.load(std::memory_order_acquire) != nullptr;
}

bool may_have_device() noexcept {
  constexpr std::array files{"/dev/nvidiactl", "/dev/kfd"};
  return has_device_driver() ||
         std::ranges::any_of(files, [](const char* file) { return access(file, F_OK) == 0; });
}

Residence residence_of(const void* address) noexcept {
  PointerQuery* const query = pointer_query.load(std::memory_order_acquire);
  unsigned type = 0;
  unsigned is_managed = 0;
  std::array attributes{memory_type_attribute, is_managed_attribute};
  std::array<void*, 2> values{&type, &is_managed};
  // It fails until the program has started CUDA, and so has no such memory.
  if (query == nullptr || address == nullptr ||
      query(2, attributes.data(), values.data(), reinterpret_cast<std::uintptr_t>(address)) != 0) {
    return Residence::host;
  }
  return is_managed != 0              ? Residence::managed
         : type == device_memory_type ? Residence::device
                                      : Residence::host;
}

DeclaredKinds::DeclaredKinds(MPI_Info info) {
  if (info == MPI_INFO_NULL) {
    return;
  }
  const auto on_device = [](std::string_view family, bool is_pinned) {
    return is_vendors(family) && !is_pinned;
  };
  const auto maybe_not_on_host = [](std::string_view family, bool is_pinned) {
    return family != "mpi" && family != "system" && !(is_vendors(family) && is_pinned);
  };
  std::string asserted = value_of(info, assertion_key);
  has_device = any_kind(asserted, on_device) ||
               any_kind(value_of(info, "mpi_memory_alloc_kinds"), on_device);
  if (!any_kind(asserted, maybe_not_on_host)) {
    host_only = std::move(asserted);
  }
}

} // namespace farside::mpi
