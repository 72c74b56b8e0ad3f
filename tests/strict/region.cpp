// Memory regions: FI_MR_LOCAL, FI_MR_ENDPOINT, FI_MR_ALLOCATED, 32-bit keys, and staleness.

#include "objects.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>

namespace strict {
namespace {

const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

std::byte* page_of(const std::byte* address) {
  return const_cast<std::byte*>(address) - reinterpret_cast<std::uintptr_t>(address) % page_size;
}

/// A NIC goes on using the pages that it pinned, even after new ones are mapped in their place. To
/// see that happen, a region's first page is locked: the lock goes when its mapping does, and msync
/// tells whether it is there. The calls are raw, because sanitizers turn mlock into nothing.
class Marks {
public:
  static bool add(const std::byte* start) {
    const std::lock_guard lock{mutex};
    if (syscall(SYS_mlock2, page_of(start), page_size, MLOCK_ONFAULT) != 0) {
      return false;
    }
    ++counts[page_of(start)];
    return true;
  }
  static void remove(const std::byte* start) {
    const std::lock_guard lock{mutex};
    if (--counts[page_of(start)] == 0) {
      counts.erase(page_of(start));
      syscall(SYS_munlock, page_of(start), page_size);
    }
  }
  static bool is_there(const std::byte* start) {
    return msync(page_of(start), page_size, MS_INVALIDATE) != 0 && errno == EBUSY;
  }

private:
  static inline std::mutex mutex;
  static inline std::map<const std::byte*, int> counts;
};

bool is_mapped(const std::byte* start, std::size_t size) {
  std::byte* const page = page_of(start);
  return syscall(SYS_msync, page, static_cast<std::size_t>(start + size - page), MS_ASYNC) == 0;
}

struct Region : fid_mr, Node {
  using Handle = fid_mr;
  explicit Region(Domain& owner) : fid_mr{}, Node{"region"}, domain{owner} {}

  Domain& domain;
  Inner<fid_mr> inner;
  std::shared_ptr<Pages> pages = std::make_shared<Pages>();
};

/// A card hears of the regions that others may use. An empty `memory` withdraws this one.
void tell_card(const Region& region, card::Span memory) {
  const Pages& pages = *region.pages;
  if (is_card() && (pages.access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0) {
    pages.endpoint->card->tell(
        {region.key, memory, region.domain.chooses_keys ? memory.address : 0, pages.access});
  }
}

int close_region(fid* handle) {
  auto& region = object_of<Region>(handle);
  const Turn turn{region.domain};
  region.pages->closed = true;
  if (region.pages->marked_by != 0) {
    Marks::remove(region.pages->start);
  }
  if (region.domain.enabled_regions.erase(handle) > 0) {
    tell_card(region, {});
  }
  return close_object<Region>(handle);
}

int bind_region(fid* handle, fid* endpoint, std::uint64_t /*flags*/) {
  auto& region = object_of<Region>(handle);
  require(endpoint->fclass == FI_CLASS_EP, "a region is bound to something that is no endpoint");
  auto& bound = object_of<Endpoint>(endpoint);
  require(&bound.domain == &region.domain, "a region is bound to another domain's endpoint");
  region.pages->endpoint = &bound;
  region.depend_on(bound);
  return 0;
}

/// The key and the descriptor exist only from here on.
int enable_region(fid* handle, int command, void* /*argument*/) {
  auto& region = object_of<Region>(handle);
  const Turn turn{region.domain};
  if (command != FI_ENABLE) {
    return -FI_ENOSYS;
  }
  require(region.pages->endpoint != nullptr, "a region is enabled before it is bound");
  region.key = fi_mr_key(region.inner.get());
  region.mem_desc = handle;
  region.domain.enabled_regions.insert(handle);
  tell_card(region, {card::address_of(region.pages->start), region.pages->size});
  return 0;
}

} // namespace

int open_region(fid* handle, const void* start, std::size_t size, std::uint64_t access,
                std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** out,
                void* context) {
  auto& domain = object_of<Domain>(handle);
  const Turn turn{domain};
  const auto* const first = static_cast<const std::byte*>(start);
  require(domain.chooses_keys || key <= UINT32_MAX, "a key has more than 32 bits");
  require(size > 0 && is_mapped(first, size), "a region is not all mapped memory");
  fid_mr* inner = nullptr;
  if (const int result =
          fi_mr_reg(domain.inner.get(), start, size, access, offset, key, flags, &inner, nullptr)) {
    return result;
  }
  auto* const region = new Region{domain};
  region->inner.reset(inner);
  region->fid = {FI_CLASS_MR, context, table<fi_ops>([](fi_ops& ops) {
                   ops.close = close_region;
                   ops.bind = bind_region;
                   ops.control = enable_region;
                 })};
  region->key = FI_KEY_NOTAVAIL;
  region->depend_on(domain);
  const bool is_local = (access & (FI_READ | FI_WRITE)) != 0;
  if (is_local) {
    domain.cache.look_up(first, size);
  }
  *region->pages = {first, size, access, nullptr, is_local && Marks::add(first) ? getpid() : 0,
                    false};
  *out = region;
  return 0;
}

std::shared_ptr<const Pages> pages_of(const Endpoint& endpoint, void* descriptor, const void* start,
                                      std::size_t size, std::uint64_t access) {
  require(endpoint.domain.enabled_regions.contains(descriptor),
          "a buffer's descriptor is not that of an enabled region");
  const std::shared_ptr<Pages>& pages = object_of<Region>(descriptor).pages;
  const auto* const first = static_cast<const std::byte*>(start);
  require(pages->endpoint == &endpoint, "a buffer's region is bound to another endpoint");
  require(first >= pages->start && first + size <= pages->start + pages->size,
          "a buffer lies outside its region");
  require((pages->access & access) == access, "a buffer's region does not allow this access");
  require(pages->marked_by != getpid() || Marks::is_there(pages->start),
          "a region is stale: its memory was unmapped");
  return pages;
}

} // namespace strict
