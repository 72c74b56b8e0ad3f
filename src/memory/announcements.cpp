#include "memory/announcements.hpp"

#include "core/spin.hpp"

#include <farside/detail/direct.hpp>

#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace farside {

__thread std::atomic<std::uint32_t>* detail::announcement
    __attribute__((tls_model("initial-exec"))) = nullptr;
__thread bool detail::has_unfenced_stores __attribute__((tls_model("initial-exec"))) = false;

namespace {

struct alignas(64) Slot {
  std::atomic<std::uint32_t> inside;
  std::atomic<bool> taken;
};

struct Table {
  std::atomic<std::uint32_t> used; ///< one past the highest slot ever taken
  std::array<Slot, 511> slots;     ///< further threads take locks instead
};

struct OwnTable {
  OwnTable() : file{create_shared_file("farside-threads", sizeof(Table))} {
    reserve(file, 0, sizeof(Table));
    mapping = Mapping{file, 0, sizeof(Table)};
  }
  Descriptor file;
  Mapping mapping;
};

const OwnTable& own_table() {
  static const auto* const table = new OwnTable; // threads may outlive static destructors
  return *table;
}

std::atomic<bool> enabled = false;

/// Gives the slot back when its thread ends.
struct Lease {
  Lease() = default;
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    detail::announcement = nullptr;
    // A forked child that exits must not give away the slot of its parent's thread.
    if (slot != nullptr && holder == own_process()) {
      slot->taken = false;
    }
  }
  Slot* slot = nullptr;
  ProcessId holder = own_process();
};

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

bool register_for_membarrier() noexcept {
  return membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) &&
         membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

// A process with one thread registers at once, and most have only one when this library is loaded.
// One that has more pays the milliseconds here.
[[maybe_unused]] const bool registered_at_load = register_for_membarrier();

} // namespace

FileHandle announcement_file() { return handle_of(own_table().file); }

void enable_announcements() noexcept {
  if (!enabled && register_for_membarrier()) {
    enabled = true;
  }
}

void claim_announcement() noexcept {
  static thread_local bool tried = false;
  if (tried || !enabled.load(std::memory_order_acquire)) {
    return;
  }
  tried = true;
  Table& table = *reinterpret_cast<Table*>(own_table().mapping.data());
  for (std::uint32_t index = 0; index < table.slots.size(); ++index) {
    Slot& slot = table.slots[index];
    if (!slot.taken.exchange(true)) {
      for (std::uint32_t used = table.used;
           used <= index && !table.used.compare_exchange_weak(used, index + 1);) {
      }
      static thread_local Lease lease;
      lease.slot = &slot;
      detail::announcement = &slot.inside;
      return;
    }
  }
}

bool fence_all_announcers() noexcept { return membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED); }

void fence_own_announcers() noexcept { membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

void show_order_with_own_announcers() noexcept {
  const Table& table = *reinterpret_cast<const Table*>(own_table().mapping.data());
  for (const Slot& slot : std::span{table.slots}.first(table.used)) {
    (void)slot.inside.load(std::memory_order_acquire);
  }
}

Neighbor::Neighbor(const FileHandle& table) : process_{table.owner} {
  if (process_ != own_process()) {
    table_ = Mapping{open_handle(table, O_RDWR), 0, sizeof(Table)};
  }
}

void Neighbor::wait_until_quiet() const noexcept {
  const Mapping& mapping = table_.size() != 0 ? table_ : own_table().mapping;
  const Table& table = *reinterpret_cast<const Table*>(mapping.data());
  for (const Slot& slot : std::span{table.slots}.first(table.used)) {
    for (Backoff backoff; slot.inside.load(std::memory_order_acquire) != 0;) {
      if (backoff.pause() && has_ended(process_)) {
        return;
      }
    }
  }
}

} // namespace farside
