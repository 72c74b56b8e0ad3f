#include "check/host.hpp"

#include "core/settings/setting_text.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>

namespace farside::check {
namespace {

template <std::size_t size>
bool starts_with_any(std::string_view name, const std::array<std::string_view, size>& beginnings) {
  return std::ranges::any_of(beginnings, [name](auto each) { return name.starts_with(each); });
}

/// In the spellings of C and of Fortran.
bool is_unseen(std::string_view symbol, bool has_module) {
  constexpr auto prefixes = std::to_array<std::string_view>({"MPI_", "PMPI_", "mpi_", "pmpi_"});
  constexpr auto telling = std::to_array<std::string_view>({"recv",
                                                            "mrecv",
                                                            "ssend",
                                                            "sendrecv",
                                                            "probe",
                                                            "iprobe",
                                                            "mprobe",
                                                            "improbe",
                                                            "wait",
                                                            "test",
                                                            "parrived",
                                                            "barrier",
                                                            "bcast",
                                                            "reduce",
                                                            "scan",
                                                            "exscan",
                                                            "gather",
                                                            "scatter",
                                                            "allreduce",
                                                            "alltoall",
                                                            "allgather",
                                                            "neighbor_",
                                                            "request_get_status"});
  if (!starts_with_any(symbol, prefixes)) {
    return false;
  }
  const std::string call = setting_text::folded(symbol.substr(symbol.find('_') + 1));
  const bool is_of_mpi_4 = call.ends_with("_c") || call.find("_c_") != std::string::npos ||
                           call.starts_with("parrived") ||
                           call.starts_with("request_get_status_a") ||
                           call.starts_with("request_get_status_s");
  return starts_with_any(call, telling) && !call.starts_with("reduce_local") &&
         (!has_module || is_of_mpi_4);
}

/// The names of its dynamic symbols, each ended by a zero.
std::string_view names_in(const dl_phdr_info& object) noexcept {
  // NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers
  ElfW(Addr) names = 0;
  std::size_t size = 0;
  for (const ElfW(Phdr) & header : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
    if (header.p_type != PT_DYNAMIC) {
      continue;
    }
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + header.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      names = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : names;
      size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
    }
  }
  // It has made the address absolute wherever it could write.
  return {
      reinterpret_cast<const char*>(names < object.dlpi_addr ? names + object.dlpi_addr : names),
      size};
  // NOLINTEND(performance-no-int-to-ptr)
}

struct Search {
  bool has_module;
  std::string_view found; ///< lasts while its object is loaded
};

int search_in(dl_phdr_info* object, std::size_t /*size*/, void* argument) noexcept try {
  constexpr auto own_or_hosts = std::to_array<std::string_view>(
      {"libfarside", "farside-", "libmpi", "libopen-", "libmca", "mca_"});
  Search& search = *static_cast<Search*>(argument);
  const std::string_view path = object->dlpi_name;
  if (starts_with_any(path.substr(path.rfind('/') + 1), own_or_hosts)) {
    return 0;
  }
  for (std::string_view names = names_in(*object); !names.empty();) {
    const std::string_view name = names.substr(0, names.find('\0'));
    if (is_unseen(name, search.has_module)) {
      search.found = name;
      return 1;
    }
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
  return 0;
} catch (const std::bad_alloc&) {
  static_cast<Search*>(argument)->found = "MPI";
  return 1;
}

} // namespace

Meetings* preloaded_meetings() noexcept {
  return static_cast<Meetings*>(::dlsym(RTLD_DEFAULT, Meetings::symbol));
}

std::optional<std::string> find_unseen_call() {
  Search search{preloaded_meetings() != nullptr, {}};
  ::dl_iterate_phdr(search_in, &search);
  return search.found.empty() ? std::nullopt : std::optional{std::string{search.found}};
}

} // namespace farside::check
