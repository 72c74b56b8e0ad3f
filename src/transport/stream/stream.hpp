#pragma once

#include "data/run.hpp"
#include "transport/peer.hpp"
#include "transport/stream/natives.hpp"
#include "transport/stream/outbox.hpp"
#include "transport/stream/resequencer.hpp"
#include "transport/stream/results.hpp"
#include "transport/stream/wire.hpp"

#include <farside/operation.hpp>

#include <cstring>

namespace farside::transport {

class Lane;

/// A point in a stream: all that was issued before it.
struct Mark {
  std::uint64_t batches = 0;
  std::uint64_t results = 0;
  std::uint64_t natives = 0;
  friend bool operator==(const Mark&, const Mark&) = default;
};

/// A put or an accumulate of at most 8 bytes. Consecutive ones of a kind share one command.
struct WordKind {
  wire::Verb verb;
  ElementType type;
  Op op;
  std::uint8_t bytes;
};

constexpr WordKind put_kind(std::size_t bytes) noexcept {
  return {wire::Verb::put_words, ElementType::uint8, Op::replace, static_cast<std::uint8_t>(bytes)};
}

/// All that one worker sends to one peer through one back end: an ordered sequence of batches,
/// and native operations beside it. Used under the worker's lock. No call blocks.
class Stream {
public:
  Stream(Lane& lane, Peer& peer, std::uint64_t id, Route& route);

  [[nodiscard]] Peer& peer() const noexcept { return peer_; }
  [[nodiscard]] Lane& lane() const noexcept { return lane_; }
  [[nodiscard]] Route& route() const noexcept { return route_; }
  [[nodiscard]] Natives& natives() noexcept { return natives_; }
  [[nodiscard]] Results& results() noexcept { return results_; }

  /// Whether the caller must make progress before it adds operations: the back-pressure that
  /// bounds memory at both ends. Letters and calls are few, and are exempt.
  [[nodiscard]] bool is_full() const noexcept;

  /// Opens a batch with room for a command of `least` bytes, in the batch or in its reply as
  /// asked, and returns how many would fit. `least` is at most 2 KiB.
  std::size_t make_room(std::size_t least, bool in_batch, bool in_reply);
  /// Adds a command on `run` after `make_room`, and returns where its payload goes.
  std::byte* append(std::uint64_t window, wire::Command command, const Run& run);
  /// The last command has a result.
  void expect(Expected expected);

  void append_word(std::uint64_t window, WordKind kind, std::uint64_t offset, const void* value);
  /// The same, if the last command is of that kind and has room.
  [[gnu::always_inline]] bool extend_words(std::uint64_t window, WordKind kind,
                                           std::uint64_t offset, const void* value) noexcept {
    std::byte* const place = cursor_;
    if (std::bit_cast<std::uint32_t>(kind) != word_kind_ || window != selected_ ||
        place >= words_end_) {
      return false;
    }
    wire::Word word{offset, 0};
    if (kind.bytes == sizeof word.value) {
      std::memcpy(&word.value, value, sizeof word.value);
    } else {
      std::memcpy(&word.value, value, kind.bytes);
    }
    words_->bytes += sizeof word;
    cursor_ = place + sizeof word;
    std::memcpy(place, &word, sizeof word); // last, since it might alias anything
    return true;
  }

  /// The target applies what follows after all so far, as its other cores see it too.
  void order() noexcept { word_kind_ = 0; } // it fences between commands

  void append_signal(std::uint64_t window, const Signal& signal);
  void append_letter(std::uint64_t group, std::uint64_t tag, ByteSpan text);
  /// `answer` may be null.
  void append_call(std::uint64_t window, const wire::Call& call, Answer* answer);

  /// Sends the open batch, if there is one.
  void send();
  /// Makes sure that the target will acknowledge all batches so far, once they are sent. The
  /// request rides on the open one.
  void ask_for_reply();
  /// Sends a batch, an empty one if need be, that the target is to acknowledge. Returns its number.
  std::uint64_t probe();

  [[nodiscard]] Mark mark() const noexcept {
    return {sent_ + (parcel_ != nullptr ? 1 : 0), results_.expected(), natives_.posted()};
  }
  /// Whether the batch of that `Mark::batches` has yet to be sent.
  [[nodiscard]] bool is_open(std::uint64_t batch) const noexcept { return batch > sent_; }
  [[nodiscard]] bool has_reached(const Mark& mark, Completion completion) const noexcept {
    return results_.received() >= mark.results && natives_.retired() >= mark.natives &&
           (completion == Completion::local || applied_ >= mark.batches);
  }
  /// "2 batches, 5 results and 0 native transfers outstanding".
  [[nodiscard]] std::string describe() const;

  /// From inside a poll. False if the message had to be dropped.
  bool receive(const wire::Header& header, ByteSpan message) noexcept;

  /// Fails the stream if its peer is lost, or something on the way to it has failed.
  void check_health();
  /// Once it has failed, nothing that it awaited is touched any more.
  [[nodiscard]] const Failure* failure() const noexcept { return failure_ ? &*failure_ : nullptr; }

  /// Null if the back end cannot use it.
  std::unique_ptr<RemoteKey> unpack_key(ByteSpan key);
  /// Destroys a key or a buffer, or keeps it if an abandoned operation may still refer to it.
  template <class Pointer> void dispose(Pointer thing) {
    if (failure_ && thing) {
      persist([&] { orphans_.emplace_back(std::move(thing)); });
    }
  }

private:
  friend class Lane;

  void open();
  std::byte* put_command(const wire::Command& command, std::size_t following) noexcept;
  void select(std::uint64_t window) noexcept;

  // The open batch
  std::byte* cursor_ = nullptr;
  std::byte* words_end_ = nullptr;
  wire::Command* words_ = nullptr;
  std::uint64_t selected_ = 0;  ///< outlasts the batch
  std::uint32_t word_kind_ = 0; ///< of the last command; 0 if it holds no words
  bool wants_reply_ = false;
  bool listed_ = false; ///< among the lane's open streams
  std::size_t reply_room_ = 0;
  Parcel* parcel_ = nullptr;

  std::uint64_t sent_ = 0;
  std::uint64_t asked_ = 0; ///< batches that a reply on its way will acknowledge
  std::uint64_t applied_ = 0;

  Lane& lane_;
  Peer& peer_;
  Route& route_;
  std::uint64_t id_;
  Resequencer replies_;
  Results results_;
  Natives natives_;
  bool garbled_ = false;
  std::optional<Failure> failure_;
  std::vector<std::shared_ptr<void>> orphans_;
};

} // namespace farside::transport
