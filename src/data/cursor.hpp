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
        leaf_{layout != nullptr ? detail::LayoutData::of(*layout) : nullptr} {
    if (leaf_ != nullptr) {
      start();
    }
  }
  explicit Cursor(const detail::LayoutData& data) noexcept : leaf_{&data} { start(); }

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
  [[gnu::always_inline]] void start() noexcept {
    remaining_ = static_cast<std::size_t>(leaf_->size);
    if (leaf_->depth != 0) [[unlikely]] {
      root_ = leaf_;
      return find_leaf();
    }
    run_ = leaf_->runs.front();
    std::fill_n(indices_.begin(), leaf_->dimensions.size(), 0);
  }
  void next_run() noexcept;
  [[gnu::noinline]] void next_leaf() noexcept;
  void find_leaf() noexcept;
  void enter_part() noexcept;

  Run run_;                  ///< the blocks of the current run that are not yet finished
  std::uint64_t inside_ = 0; ///< bytes already taken from the first of them
  std::size_t remaining_;
  std::size_t after_leaf_ = 0; ///< what will remain at the end of the leaf
  const detail::LayoutData* leaf_;
  std::size_t run_index_ = 0;
  std::int64_t origin_ = 0;                                 ///< where `indices_` lead
  std::array<std::size_t, Layout::max_dimensions> indices_; ///< set only for the leaf's own

  // Set only for a nested layout: all of it, the part that the leaf is, its last sibling, and
  // where their offsets count from.
  const detail::LayoutData* root_;
  const detail::LayoutData::Part* part_;
  const detail::LayoutData::Part* last_part_;
  std::int64_t parts_origin_;
};

/// Copies `bytes` from one layout to another, each of which may be null, in one pass.
void copy_between(std::byte* to, const Layout* to_layout, const std::byte* from,
                  const Layout* from_layout, std::size_t bytes) noexcept;

/// Whether every block's length is a multiple of `element`. Constant time.
bool holds_whole_elements(const Layout& layout, std::size_t element) noexcept;

} // namespace farside
