#pragma once

#include <farside/raw_window.hpp>
#include <farside/view.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

namespace farside {

/// Memory that a team exposes together, in elements of `T`. The operations are in view.hpp, and
/// RawWindow has the rest: synchronisation, signals, and what each factory promises.
template <class T> class Window : public detail::Typed<T, RawWindow> {
public:
  [[nodiscard]] static Window allocate(const Team& team, std::size_t count,
                                       WindowOptions options = {}) {
    return make(team, Flavor::allocated, nullptr, count, aligned(options));
  }
  [[nodiscard]] static Window allocate_shared(const Team& team, std::size_t count,
                                              WindowOptions options = {}) {
    return make(team, Flavor::shared, nullptr, count, aligned(options));
  }
  [[nodiscard]] static Window create(const Team& team, std::span<T> memory,
                                     const WindowOptions& options = {}) {
    return make(team, Flavor::created, memory.data(), memory.size(), options);
  }
  [[nodiscard]] static Window create_dynamic(const Team& team, const WindowOptions& options = {}) {
    return make(team, Flavor::dynamic, nullptr, 0, options);
  }

  Window() = default;
  explicit Window(RawWindow raw) noexcept : detail::Typed<T, RawWindow>{std::move(raw)} {
    this->count_in(sizeof(T));
  }

  [[nodiscard]] std::size_t size(int rank) const { return RawWindow::size(rank) / sizeof(T); }
  [[nodiscard]] std::span<T> local() const { return typed(RawWindow::local()); }
  [[nodiscard]] std::span<T> shared_segment(int rank) const {
    return typed(RawWindow::shared_segment(rank));
  }
  [[nodiscard]] View<T> on(const Context& context) const { return View<T>{RawWindow::on(context)}; }

  /// Returns the index at which other ranks reach the region's first element.
  std::size_t attach(std::span<T> region) const {
    return RawWindow::attach(region.data(), region.size_bytes(), sizeof(T)) / sizeof(T);
  }
  void detach(std::span<T> region) const { RawWindow::detach(region.data()); }

private:
  static Window make(const Team& team, Flavor flavor, T* base, std::size_t count,
                     const WindowOptions& options) {
    return Window{RawWindow::make(team, flavor, base, detail::bytes_of<T>(count), options,
                                  detail::Elements::of<T>())};
  }
  static const WindowOptions& aligned(WindowOptions& options) noexcept {
    if constexpr (alignof(T) > 64) {
      options.alignment = std::max(options.alignment, alignof(T));
    }
    return options;
  }
  static std::span<T> typed(std::span<std::byte> bytes) noexcept {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

} // namespace farside
