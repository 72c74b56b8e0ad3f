#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <type_traits>

namespace farside::mpi {

/// From the host MPI's handles to farside's objects, which it does not own. Thread-safe, given that
/// nobody looks a handle up while it is being freed.
///
/// A handle keeps its slot until it is erased, so whoever sees its key may read the value with no
/// lock. One that finds its own slot taken goes in one of the next few, or else in a locked map.
///
/// With `has_front`, one handle at a time is also kept at a fixed address, so that the processor
/// can load its value without waiting for the handle. Many programs have only one window.
template <class Handle, class Value, bool has_front = false> class HandleMap {
public:
  constexpr HandleMap() noexcept : slots_{Slot{empty_key(0)}} {}

  /// A handful of instructions, but null for a handle that did not get its own slot.
  [[gnu::always_inline]] Value* peek(Handle handle) const noexcept {
    if (has_front && front_.key.load(std::memory_order_acquire) == key_of(handle)) [[likely]] {
      return front_.value;
    }
    return at(home_of(handle), handle);
  }

  [[nodiscard]] Value* find(Handle handle) const noexcept {
    if (Value* value = find_in_slots(handle)) {
      return value;
    }
    const std::lock_guard lock{mutex_};
    return find_in_overflow(handle);
  }

  /// Replaces any value that `handle` has.
  void insert(Handle handle, Value* value) {
    const std::lock_guard lock{mutex_};
    remove(handle, nullptr);
    add(handle, value);
  }

  /// Keeps any value that `handle` has, which another thread may be using.
  void insert_once(Handle handle, Value* value) {
    const std::lock_guard lock{mutex_};
    if (find_in_slots(handle) == nullptr && find_in_overflow(handle) == nullptr) {
      add(handle, value);
    }
  }

  /// Does nothing if the host has meanwhile given `handle` to another object. A null `value` stands
  /// for any.
  void erase(Handle handle, const Value* value) noexcept {
    const std::lock_guard lock{mutex_};
    remove(handle, value);
  }

  template <class Match> void erase_if(Match matches) noexcept {
    static_assert(!has_front);
    const std::lock_guard lock{mutex_};
    for (std::size_t index = 0; index < slot_count; ++index) {
      if (slots_[index].value != nullptr && matches(*slots_[index].value)) {
        vacate(index);
      }
    }
    if (overflow_ != nullptr) {
      std::erase_if(*overflow_, [&](const auto& entry) { return matches(*entry.second); });
    }
  }

private:
  using Key = std::conditional_t<std::is_pointer_v<Handle>, std::uintptr_t, std::uint32_t>;
  using Overflow = std::map<Handle, Value*>;
  struct Slot {
    std::atomic<Key> key = 0;
    Value* value = nullptr;
  };

  static constexpr std::size_t slot_count = 1024;
  static constexpr std::size_t reach = 8;
  static constexpr Key no_front = ~Key{0};
  /// MPICH numbers its objects in the low bits. Open MPI's predefined ones lie side by side, each
  /// padded to 512 bytes or more. Either way they do not collide.
#if defined(OPEN_MPI)
  static constexpr int shift = 9;
#else
  static constexpr int shift = 0;
#endif

  static Key key_of(Handle handle) noexcept {
    if constexpr (std::is_pointer_v<Handle>) {
      return reinterpret_cast<Key>(handle);
    } else {
      return static_cast<Key>(handle);
    }
  }
  static std::size_t home_of(Handle handle) noexcept {
    Key key = key_of(handle) >> shift;
    if constexpr (std::is_pointer_v<Handle> && shift == 0) {
      key ^= key / slot_count; // the standard ABI has both small numbers and aligned addresses
    }
    return key % slot_count;
  }
  /// A key that is never sought in slot `index`, not even for a handle that is 0 by mistake.
  static constexpr Key empty_key(std::size_t index) noexcept {
    return index == 0 ? Key{1} << shift : 0;
  }

  [[gnu::always_inline]] Value* at(std::size_t index, Handle handle) const noexcept {
    const Slot& slot = slots_[index];
    if (slot.key.load(std::memory_order_acquire) != key_of(handle)) [[unlikely]] {
      return nullptr;
    }
    if (slot.value == nullptr) {
      __builtin_unreachable(); // spares the caller a second test
    }
    return slot.value;
  }

  Value* find_in_slots(Handle handle) const noexcept {
    for (std::size_t step = 0; step < reach && key_of(handle) != 0; ++step) {
      if (Value* value = at((home_of(handle) + step) % slot_count, handle)) {
        return value;
      }
    }
    return nullptr;
  }

  Value* find_in_overflow(Handle handle) const noexcept {
    if (overflow_ == nullptr) {
      return nullptr;
    }
    const auto found = overflow_->find(handle);
    return found != overflow_->end() ? found->second : nullptr;
  }

  void add(Handle handle, Value* value) {
    if (has_front && front_.value == nullptr) {
      front_.value = value;
      front_.key.store(key_of(handle), std::memory_order_release);
    }
    for (std::size_t step = 0; step < reach; ++step) {
      if (Slot& slot = slots_[(home_of(handle) + step) % slot_count]; slot.value == nullptr) {
        slot.value = value;
        slot.key.store(key_of(handle), std::memory_order_release); // pairs with `at`
        return;
      }
    }
    if (overflow_ == nullptr) {
      overflow_ = new Overflow;
    }
    overflow_->emplace(handle, value);
  }

  void vacate(std::size_t index) noexcept {
    slots_[index].key.store(empty_key(index), std::memory_order_relaxed);
    slots_[index].value = nullptr;
  }

  void remove(Handle handle, const Value* value) noexcept {
    const auto matches = [value](const Value* held) {
      return held != nullptr && (value == nullptr || held == value);
    };
    for (std::size_t step = 0; step < reach; ++step) {
      if (const std::size_t index = (home_of(handle) + step) % slot_count;
          matches(at(index, handle))) {
        vacate(index);
      }
    }
    if (front_.key.load(std::memory_order_relaxed) == key_of(handle) && matches(front_.value)) {
      front_.key.store(no_front, std::memory_order_relaxed);
      front_.value = nullptr;
    }
    if (matches(find_in_overflow(handle))) {
      overflow_->erase(handle);
    }
  }

  std::array<Slot, slot_count> slots_; ///< first, which spares `peek` an addition
  Slot front_{no_front};
  mutable std::mutex mutex_;
  Overflow* overflow_ = nullptr; ///< never destroyed: programs call MPI from exit handlers
};

} // namespace farside::mpi
