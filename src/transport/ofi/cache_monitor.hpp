#pragma once

// libfabric's registration cache learns of unmapped memory from a monitor. The default one,
// memhooks, patches the C library over the hooks of UCX or the MPI, whose caches then go stale.
// The userfaultfd one never answers a thread that reads what realloc has added to a cached buffer,
// and before libfabric 2.0 not one that writes it either. So farside starts neither.

#include <rdma/fabric.h>
#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 14)
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>
#define FARSIDE_OFI_IMPORTS_MONITORS
#endif

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <string_view>

namespace farside::transport::ofi {

#ifdef FARSIDE_OFI_IMPORTS_MONITORS
/// A monitor that watches no memory, so that the cache keeps nothing.
class NoMonitor : fid_mem_monitor {
public:
  NoMonitor() noexcept : fid_mem_monitor{} {
    fid.fclass = FI_CLASS_MEM_MONITOR;
    export_ops = &operations_;
  }
  NoMonitor(const NoMonitor&) = delete;
  NoMonitor& operator=(const NoMonitor&) = delete;
  ~NoMonitor() {
    if (import_ops != nullptr && !running_) {
      fi_close(&fid);
    }
  }

  /// libfabric refuses if the MPI has given it a monitor, or runs one already. Then that one
  /// serves farside too, and no hook changes.
  void become_the_default() noexcept {
    // This has libfabric read its variables now, which would otherwise undo the import.
    fi_param* parameters = nullptr;
    if (int count = 0; fi_getparams(&parameters, &count) == 0) {
      fi_freeparams(parameters);
    }
    struct fid* cache = nullptr;
    if (fi_open(FI_VERSION(1, 14), "mr_cache", nullptr, 0, 0, &cache, nullptr) == 0) {
      fi_import_fid(cache, &fid, 0);
      fi_close(cache);
    }
  }

private:
  static inline std::atomic<bool> running_ = false;
  static inline fi_ops_mem_monitor operations_{
      .size = sizeof(fi_ops_mem_monitor),
      .start =
          [](fid_mem_monitor*) {
            running_ = true;
            return 0;
          },
      .stop = [](fid_mem_monitor*) { running_ = false; },
      .subscribe = [](fid_mem_monitor*, const void*, std::size_t) { return -FI_ENOSYS; },
      .unsubscribe = [](fid_mem_monitor*, const void*, std::size_t) {},
      .valid = [](fid_mem_monitor*, const void*, std::size_t) { return false; }};
};
#endif

/// The loader sets the variable to "disabled" otherwise.
inline bool user_chooses_monitor() noexcept {
  const char* const chosen = std::getenv("FI_MR_CACHE_MONITOR");
  return chosen != nullptr && std::string_view{chosen} != "disabled";
}

/// Comes before any domain opens, since a libfabric that the MPI has started no longer reads that.
inline void keep_memory_hooks_out() noexcept {
#ifdef FARSIDE_OFI_IMPORTS_MONITORS
  if (!user_chooses_monitor()) {
    static NoMonitor monitor; // libfabric has one default for the process
    monitor.become_the_default();
  }
#endif
}

} // namespace farside::transport::ofi
