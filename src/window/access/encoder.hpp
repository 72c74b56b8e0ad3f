#pragma once

#include "data/cursor.hpp"
#include "transport/stream/stream.hpp"
#include "window/access/plan.hpp"

#include <memory>
#include <optional>

namespace farside::detail {

// Depending on what it inlines, GCC 12 loses track of whether `progress_` is empty.
#if !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/// The one way into a batch: turns a transfer into commands. Used, and destroyed, under the lock
/// of the stream's worker.
class Encoder {
public:
  /// `plan` is `word`, `command` or `commands`.
  Encoder(transport::Stream& stream, std::uint64_t window, const Transfer& transfer,
          Plan plan) noexcept
      : stream_{stream}, window_{window}, transfer_{transfer}, plan_{plan} {}

  /// Adds as much as the open batch takes. True once all is there.
  bool add();

private:
  /// Where `Plan::commands` has got to.
  struct Progress {
    explicit Progress(const Transfer& transfer) noexcept
        : target{transfer.target_layout, transfer.bytes}, source{transfer.source_layout,
                                                                 transfer.bytes} {}

    Cursor target;
    Cursor source;
    std::shared_ptr<transport::Scatter> scatter;
  };

  bool add_piece();
  /// Returns where the source's bytes go.
  std::byte* add_command(const Run& run, std::byte* result,
                         const std::shared_ptr<transport::Scatter>& scatter);

  transport::Stream& stream_;
  std::uint64_t window_;
  const Transfer& transfer_;
  Plan plan_;
  std::optional<Progress> progress_;
};

#if !defined(__clang__)
#pragma GCC diagnostic pop
#endif

} // namespace farside::detail
