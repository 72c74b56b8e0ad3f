#pragma once

// Operations with a request, which never wait for room in a stream. Its polls take them up.

#include "window/access/encoder.hpp"
#include "window/access/targets.hpp"

#include <array>

namespace farside::detail {

/// Counts as a piece of its request, and holds up its target's flushes, until all of it is in
/// batches. The request keeps its layouts.
class Parked : public transport::Feeder {
public:
  /// Once the stream has taken it.
  void start() noexcept {
    tracker_.expect();
    ++target_.parked;
    target_.planned_in = target_.lone_in = 0; // a remembered plan would overtake it
  }
  bool add() final {
    const bool done = persist([this] { return add_some(*target_.stream); });
    target_.note_batched();
    if (done) {
      finish(nullptr);
    }
    return done;
  }
  void abandon(const transport::Failure& failure) noexcept final { finish(&failure); }

protected:
  /// `first` says what request it belongs to, and what that waits for.
  Parked(Target& target, const Transfer& first) noexcept
      : target_{target}, tracker_{*first.tracker}, completes_here_{first.completes_in_batch()} {}

private:
  virtual bool add_some(transport::Stream& stream) = 0;

  void finish(const transport::Failure* failure) noexcept {
    ++target_.unparked;
    if (completes_here_ || target_.after_parked) {
      target_.after.batches = target_.issued.batches; // whose acknowledgement follows its results
    }
    target_.after_parked = target_.after_parked && target_.has_parked();
    tracker_.settle(failure);
  }

  Target& target_;
  transport::Tracker& tracker_;
  bool completes_here_;
};

class ParkedTransfer final : public Parked {
public:
  ParkedTransfer(Target& target, std::uint64_t window, const Transfer& transfer, Plan plan) noexcept
      : Parked{target, transfer}, transfer_{transfer}, encoder_{*target.stream, window, transfer_,
                                                                plan} {
    if (transfer.has_source() && transfer.bytes <= source_.size()) {
      Cursor{transfer.source_layout, transfer.bytes}.pack(transfer.source, source_.data(),
                                                          transfer.bytes);
      transfer_.source = source_.data();
      transfer_.source_layout = nullptr;
    }
    if (transfer.action == Action::compare_swap) {
      std::copy_n(transfer.expected, transfer.bytes, expected_.data());
      transfer_.expected = expected_.data();
    }
  }

private:
  bool add_some(transport::Stream& stream) override {
    stream.order(); // as the program may have asked, when there was nothing yet to come after
    return encoder_.add();
  }

  Transfer transfer_;
  Encoder encoder_;
  std::array<std::byte, copied_source_bytes> source_;
  std::array<std::byte, 8> expected_;
};

/// One rank's share of a list, which the request keeps.
class ParkedShare final : public Parked {
public:
  ParkedShare(Target& target, std::uint64_t window, const Transfer& first,
              const Scattered& elements) noexcept
      : Parked{target, first}, window_{window}, limit_{target.size}, first_{first}, rest_{
                                                                                        elements} {}

private:
  bool add_some(transport::Stream& stream) override {
    rest_.skip(stream.append_words(window_, first_.word_kind(), rest_, first_.tracker,
                                   first_.confirmed, limit_));
    return rest_.count == 0;
  }

  std::uint64_t window_;
  std::uint64_t limit_;
  Transfer first_;
  Scattered rest_;
};

/// The signal of a transfer that is parked.
class ParkedSignal final : public Parked {
public:
  ParkedSignal(Target& target, std::uint64_t window, const Transfer& transfer,
               const Signal& signal) noexcept
      : Parked{target, transfer}, window_{window}, signal_{signal} {}

private:
  bool add_some(transport::Stream& stream) override {
    stream.append_signal(window_, signal_);
    stream.send();
    return true;
  }

  std::uint64_t window_;
  Signal signal_;
};

} // namespace farside::detail
