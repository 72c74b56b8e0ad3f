#pragma once

#include "memory/shared_memory.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace farside::team {

/// A rank's mapping of the file that holds a window on its node.
struct WindowFile {
  /// What this rank has asked of the file. If no rank's changes, neither does the layout.
  using Shape = std::array<std::uint64_t, 5>;

  std::uint64_t window = 0;
  Shape shape{};
  std::shared_ptr<const Mapping> mapping;
};

/// The file of the last small window that a team freed. Making, mapping and unmapping one takes
/// most of the time of a short-lived window, and programs tend to ask for the same again.
/// Threads may free one window while they create another.
class Spare {
public:
  void keep(WindowFile file) noexcept {
    const std::scoped_lock lock{mutex_};
    std::swap(file_, file);
  }

  /// Empty if there is none of that shape.
  [[nodiscard]] WindowFile find(const WindowFile::Shape& shape) const noexcept {
    const std::scoped_lock lock{mutex_};
    return file_.shape == shape ? file_ : WindowFile{};
  }

  /// A new window has taken over the file of `window`.
  void forget(std::uint64_t window) noexcept {
    const std::scoped_lock lock{mutex_};
    if (file_.window == window) {
      file_ = {};
    }
  }

private:
  mutable std::mutex mutex_;
  WindowFile file_;
};

} // namespace farside::team
