#include "window/access/encoder.hpp"

#include "core/invariant.hpp"
#include "transport/stream/lane.hpp"

#include <algorithm>

namespace farside::detail {
namespace {

using transport::wire::Command;
using transport::wire::Verb;

/// A batch is not worth splitting a block for less than this.
constexpr std::size_t least_piece = 1024;

Verb verb_of(Action action) noexcept {
  switch (action) {
  case Action::put: return Verb::put;
  case Action::get: return Verb::get;
  case Action::accumulate: return Verb::accumulate;
  case Action::get_accumulate: return Verb::get_accumulate;
  default: return Verb::compare_swap;
  }
}

} // namespace

bool Encoder::add() {
  const std::size_t bytes = transfer_.bytes;
  // A word that opens a batch is most often alone in it. A plain command is then quicker, and
  // short enough for a message in shared memory to fit one cache line.
  if (plan_ == Plan::word && stream_.has_open_batch()) {
    stream_.append_word(window_, transfer_.word_kind(),
                        {static_cast<std::uint64_t>(transfer_.offset), transfer_.source,
                         transfer_.result, transfer_.expected});
    return true;
  }
  if (plan_ == Plan::commands) {
    return add_piece();
  }
  FARSIDE_ASSERT(bytes <= longest_command);
  const bool swaps = transfer_.action == Action::compare_swap;
  stream_.make_room(swaps ? 2 * bytes : bytes, transfer_.has_source(), transfer_.has_result());
  std::byte* payload = add_command({transfer_.offset, bytes}, transfer_.result, nullptr);
  if (swaps) {
    payload = std::copy_n(transfer_.expected, bytes, payload);
  }
  if (transfer_.has_source()) {
    std::copy_n(transfer_.source, bytes, payload);
  }
  return true;
}

bool Encoder::add_piece() {
  if (!progress_) {
    progress_.emplace(transfer_);
    if (transfer_.result_layout != nullptr) {
      progress_->scatter = std::allocate_shared<transport::Scatter>(
          std::pmr::polymorphic_allocator<>{&stream_.lane().pool()}, *transfer_.result_layout,
          transfer_.result);
    }
  }
  auto& [target, source, scatter] = *progress_;
  const std::size_t done = transfer_.bytes - target.remaining();
  const std::size_t room = stream_.make_room(std::min(target.remaining(), least_piece),
                                             transfer_.has_source(), transfer_.has_result());
  Run run = target.next(room & ~(transfer_.element() - 1));
  run.offset += transfer_.offset;
  std::byte* const payload = add_command(
      run, scatter || !transfer_.has_result() ? nullptr : transfer_.result + done, scatter);
  if (transfer_.has_source()) {
    source.pack(transfer_.source, payload, run.bytes());
  }
  return target.remaining() == 0;
}

std::byte* Encoder::add_command(const Run& run, std::byte* result,
                                const std::shared_ptr<transport::Scatter>& scatter) {
  std::byte* const payload =
      stream_.append(window_,
                     {verb_of(transfer_.action), transfer_.type, transfer_.op,
                      transfer_.confirmed ? Command::confirmed : std::uint8_t{0}},
                     run);
  if (transfer_.has_result() || transfer_.confirmed) {
    stream_.expect({.to = result,
                    .scatter = scatter,
                    .tracker = transfer_.tracker,
                    .bytes = transfer_.has_result() ? run.bytes() : 0});
  }
  return payload;
}

} // namespace farside::detail
