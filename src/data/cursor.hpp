#pragma once

#include "data/layout_data.hpp"
#include "data/run.hpp"

#include <farside/layout.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace farside {

/// A position in a layout, which must outlive it. Never allocates, and is cheap to construct.
class Cursor {
public:
  /// Over `layout`, or over `bytes` contiguous bytes if that is null.
  Cursor(const Layout* layout, std::size_t bytes) noexcept
      : run_{.length = layout != nullptr ? 0 : bytes}, remaining_{run_.length},
        data_{layout != nullptr ? detail::LayoutData::of(*layout) : nullptr} {
    if (data_ != nullptr) {
      run_ = data_->runs.front();
      remaining_ = static_cast<std::size_t>(data_->size);
      std::fill_n(indices_.begin(), data_->dimensions.size(), 0);
    }
  }

  [[nodiscard]] std::size_t remaining() const noexcept { return remaining_; }

  /// Takes the longest run of at most `most` bytes: whole blocks if one fits, else a part of one.
  /// `most` and `remaining()` are not 0.
  Run next(std::size_t most) noexcept {
    Run taken = peek();
    if (taken.length > most) {
      taken = {.offset = taken.offset, .length = most};
      inside_ += most;
      remaining_ -= most;
      return taken;
    }
    if (taken.bytes() > most) {
      taken.count = most / taken.length;
    }
    inside_ = 0;
    remaining_ -= taken.bytes();
    run_.count -= taken.count;
    if (run_.count != 0) {
      run_.offset = run_.offset_of(taken.count);
    } else if (remaining_ != 0) {
      next_run();
    }
    return taken;
  }

  /// What `next` would take without a limit.
  [[nodiscard]] Run peek() const noexcept {
    if (inside_ == 0) {
      return run_;
    }
    return {.offset = run_.offset + static_cast<std::int64_t>(inside_),
            .length = run_.length - inside_};
  }

  /// Copy the next `bytes`, which remain, between the layout around `base` and packed memory.
  void pack(const std::byte* base, std::byte* packed, std::size_t bytes) noexcept;
  void unpack(const std::byte* packed, std::byte* base, std::size_t bytes) noexcept;

private:
  void next_run() noexcept;

  Run run_;                  ///< the blocks of the current run that are not yet finished
  std::uint64_t inside_ = 0; ///< bytes already taken from the first of them
  std::size_t remaining_;
  const detail::LayoutData* data_;
  std::size_t run_index_ = 0;
  std::int64_t origin_ = 0;                                 ///< where `indices_` lead
  std::array<std::size_t, Layout::max_dimensions> indices_; ///< set only for the layout's own
};

/// Copies `bytes` from one layout to another, each of which may be null, in one pass.
void copy_between(std::byte* to, const Layout* to_layout, const std::byte* from,
                  const Layout* from_layout, std::size_t bytes) noexcept;

/// Whether every block's length is a multiple of `element`. Constant time.
bool holds_whole_elements(const Layout& layout, std::size_t element) noexcept;

} // namespace farside
