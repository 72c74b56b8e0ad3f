#pragma once

#include <farside/export.h>
#include <farside/global_ptr.hpp>
#include <farside/raw_window.hpp>

#include <cstddef>
#include <memory>

namespace farside {

namespace detail {
class HeapState;
}

/// A window that hands out its memory, and whose operations take global pointers. RawWindow has
/// the rest: flush, fence, locks, signals and `free`. The heap keeps its records outside the
/// window, so every byte can be allocated, and a stray put cannot damage them.
class FARSIDE_API Heap : public detail::Pointed<RawWindow> {
public:
  /// Collective. On a new window with `bytes` on this rank.
  Heap(const Team& team, std::size_t bytes, const WindowOptions& options = {});
  /// Local. Takes over a window that is not dynamic.
  explicit Heap(RawWindow window);

  Heap() noexcept;
  Heap(Heap&& other) noexcept;
  Heap& operator=(Heap&& other) noexcept;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  /// Local. Zeroed elements in the caller's segment. Throws `out_of_memory`.
  template <class T> [[nodiscard]] GlobalPtr<T> allocate(std::size_t count = 1) const {
    return allocate_bytes(detail::bytes_of<T>(count), alignof(T)).template cast<T>();
  }
  /// Local, on the rank that allocated. Operations on the memory must be complete. Ignores null.
  template <class T> void deallocate(GlobalPtr<T> memory) const { deallocate_at(memory.address()); }

  /// Collective, with one `count`. Zeroed elements at the same offset on every rank. Returns the
  /// caller's; `at(rank)` gives the others'. If any rank is short, all throw `out_of_memory`.
  template <class T> [[nodiscard]] GlobalPtr<T> allocate_symmetric(std::size_t count = 1) const {
    return allocate_symmetric_bytes(detail::bytes_of<T>(count), alignof(T)).template cast<T>();
  }
  /// Collective, with any rank's copy of one allocation. Starts with a fence.
  template <class T> void deallocate_symmetric(GlobalPtr<T> memory) const {
    deallocate_symmetric_at(memory.address());
  }

  /// Collective. Gives such an allocation another `count`, in place if it can, with the elements
  /// that remain. Starts with a fence. If it throws, the allocation is as it was.
  template <class T>
  [[nodiscard]] GlobalPtr<T> reallocate_symmetric(GlobalPtr<T> memory, std::size_t count) const {
    return reallocate_symmetric_bytes(memory.template cast<std::byte>(), detail::bytes_of<T>(count),
                                      alignof(T))
        .template cast<T>();
  }

  /// `alignment` is a power of two, and at most that of the window's segments.
  [[nodiscard]] GlobalPtr<std::byte> allocate_bytes(std::size_t bytes, std::size_t alignment) const;
  [[nodiscard]] GlobalPtr<std::byte> allocate_symmetric_bytes(std::size_t bytes,
                                                              std::size_t alignment) const;
  /// The same without the zeros, and so without touching the memory.
  [[nodiscard]] GlobalPtr<std::byte> allocate_symmetric_uninitialized(std::size_t bytes,
                                                                      std::size_t alignment) const;
  [[nodiscard]] GlobalPtr<std::byte> reallocate_symmetric_bytes(GlobalPtr<std::byte> memory,
                                                                std::size_t bytes,
                                                                std::size_t alignment) const;
  /// The bytes of the caller's segment that are not allocated, which need not be in one piece.
  [[nodiscard]] std::size_t available() const;

  [[nodiscard]] PointerView on(const Context& context) const {
    return PointerView{RawWindow::on(context)};
  }

private:
  void deallocate_at(Address address) const;
  void deallocate_symmetric_at(Address address) const;
  [[nodiscard]] detail::HeapState& heap() const;

  std::unique_ptr<detail::HeapState> heap_;
};

} // namespace farside
