#pragma once

// Each thread that does lock-free atomics has a slot in its process's table, which the host's
// other processes map. See data/atomicity.hpp for what it is for.

#include "memory/shared_memory.hpp"

#include <cstdint>

namespace farside {

/// This process's table, made on first use and kept for good.
FileHandle announcement_file();

/// Asks the kernel whether it still allows membarrier. Until then, and for good if it
/// refuses, no thread gets a slot and every atomic takes a lock.
void enable_announcements() noexcept;

/// Sets `detail::announcement` for this thread if it can.
void claim_announcement() noexcept;

/// Makes every thread with a slot, in any process, pass a full fence. False if it cannot.
bool fence_all_announcers() noexcept;
/// The same for this process alone, which cannot fail once a thread has a slot.
void fence_own_announcers() noexcept;

/// For ThreadSanitizer: another process may have waited out this one's atomics on its behalf.
void show_order_with_own_announcers() noexcept;

/// The table of a process of this node, which may be this one.
class Neighbor {
public:
  explicit Neighbor(const FileHandle& table);

  /// Returns once each of its threads has been seen outside an atomic, or it has ended.
  void wait_until_quiet() const noexcept;

private:
  Mapping table_; ///< empty for this process's own
  ProcessId process_;
};

} // namespace farside
