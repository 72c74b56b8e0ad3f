#pragma once

#include "data/run.hpp"
#include "data/scattered.hpp"
#include "transport/peer.hpp"
#include "transport/stream/natives.hpp"
#include "transport/stream/outbox.hpp"
#include "transport/stream/resequencer.hpp"
#include "transport/stream/results.hpp"
#include "transport/stream/wire.hpp"

#include <farside/operation.hpp>

#include <cstring>
#include <list>

namespace farside::transport {

class Lane;

/// A point in a stream: all that was issued before it.
struct Mark {
  std::uint64_t batches = 0;
  std::uint64_t results = 0;
  std::uint64_t natives = 0;
  friend bool operator==(const Mark&, const Mark&) = default;
};

using wire::WordKind;

/// One operation of a WordKind, which says which of the buffers it uses.
struct WordAccess {
  std::uint64_t offset;
  const void* source = nullptr;
  void* result = nullptr;
  const void* expected = nullptr;
};

/// All that one worker sends to one peer through one back end: an ordered sequence of batches,
/// and native operations beside it. Used under the worker's lock. No call blocks.
class Stream {
public:
  Stream(Lane& lane, Peer& peer, std::uint64_t id, Route& route);

  [[nodiscard]] Peer& peer() const noexcept { return peer_; }
  [[nodiscard]] Lane& lane() const noexcept { return lane_; }
  [[nodiscard]] Route& route() const noexcept { return *route_; }
  /// False while its peer is being sought. Its messages then queue.
  [[nodiscard]] bool is_addressed() const noexcept { return !route_->is_nameless; }
  [[nodiscard]] Natives& natives() noexcept { return natives_; }
  [[nodiscard]] Results& results() noexcept { return results_; }

  /// Whether the caller must make progress before it adds operations: the back-pressure that
  /// bounds memory at both ends. Letters and calls are few, and are exempt.
  [[nodiscard]] bool is_full() const noexcept { return is_feeding() || is_congested(); }

  /// Has polls call `feeder` whenever there is room, after those before it.
  void add_feeder(std::uint64_t window, std::shared_ptr<Feeder> feeder);
  [[nodiscard]] bool is_feeding() const noexcept { return !feeders_.empty(); }
  [[nodiscard]] bool takes_feeders() const noexcept { return feeders_.size() < max_feeders; }
  /// Lets them add a few batches. True if they added anything.
  bool feed();
  /// Abandons those of `window`, or of every window.
  void drop_feeders(std::optional<std::uint64_t> window, const Failure& failure) noexcept;

  /// Opens a batch with room for a command of `least` bytes, in the batch or in its reply as
  /// asked, and returns how many would fit. `least` is at most 2 KiB.
  std::size_t make_room(std::size_t least, bool in_batch, bool in_reply);
  /// Adds a command on `run` after `make_room`, and returns where its payload goes.
  std::byte* append(std::uint64_t window, wire::Command command, const Run& run);
  /// The last command has a result.
  void expect(Expected expected);

  void append_word(std::uint64_t window, WordKind kind, const WordAccess& word);
  /// The same, if the last command is of that kind and has room.
  [[gnu::always_inline]] bool extend_words(std::uint64_t window, WordKind kind,
                                           const WordAccess& word) noexcept {
    std::byte* const place = cursor_;
    if (kind.bytes == 0 || std::bit_cast<std::uint32_t>(kind) != word_kind_ ||
        window != selected_ || place >= words_end_) {
      return false;
    }
    cursor_ = place + sizeof word.offset + kind.operand_bytes();
    if (kind.has_result()) {
      results_.places().add(static_cast<std::byte*>(word.result));
    }
    write_word(place, kind, word); // last, since it might alias anything
    return true;
  }
  /// Adds as many of a list's `elements` as one command takes, and returns how many. `tracker`
  /// hears of their results, or with `confirmed` that they have been applied. All lie below
  /// `limit`.
  std::size_t append_words(std::uint64_t window, WordKind kind, const Scattered& elements,
                           Tracker* tracker, bool confirmed, std::uint64_t limit);

  /// The target applies what follows after all so far, as its other cores see it too.
  void order() noexcept { end_words(); } // it fences between commands

  void append_signal(std::uint64_t window, const Signal& signal);
  void append_letter(std::uint64_t group, std::uint64_t tag, ByteSpan text, std::uint8_t flags = 0);
  /// `answer` may be null.
  void append_call(std::uint64_t window, const wire::Call& call, Answer* answer);

  /// Sends the open batch, if there is one.
  void send();
  /// The same if it awaits a reply and no other does. One that waits behind a reply gets company.
  void send_if_first() {
    if (wants_reply_ && asked_ <= applied_) {
      send();
    }
  }
  [[nodiscard]] bool has_open_batch() const noexcept { return parcel_ != nullptr; }
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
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

  static constexpr std::size_t max_feeders = 1024;

  struct WindowsFeeder {
    std::uint64_t window;
    std::shared_ptr<Feeder> feeder;
  };

  [[gnu::always_inline]] static std::byte* write_operand(std::byte* place, const void* value,
                                                         std::size_t bytes) noexcept {
    std::byte* const end = place + wire::padded(bytes);
    with_usual_size(
        bytes, [&](auto size) __attribute__((always_inline)) {
          if (size % 8 != 0) { // padding must not carry an earlier message's bytes
            std::memset(end - 8, 0, 8);
          }
          std::memcpy(place, value, size);
        });
    return end;
  }
  [[gnu::always_inline]] static std::byte* write_word(std::byte* place, WordKind kind,
                                                      const WordAccess& word) noexcept {
    std::memcpy(place, &word.offset, sizeof word.offset);
    place += sizeof word.offset;
    if (kind.action == Action::compare_swap) {
      place = write_operand(place, word.expected, kind.bytes);
    }
    return kind.has_source() ? write_operand(place, word.source, kind.bytes) : place;
  }

  [[nodiscard]] bool is_congested() const noexcept;
  /// Starts a command of words, of which `wanted` may come. Returns how many fit: at least one.
  std::size_t open_words(std::uint64_t window, WordKind kind, std::uint8_t flags,
                         std::size_t wanted, Tracker* tracker);
  /// Writes the last command's length, if it is of words, so that something else may follow.
  void end_words() noexcept;
  void open();
  void introduce();
  std::byte* put_command(const wire::Command& command, std::size_t following) noexcept;
  void put_letter(std::uint64_t group, std::uint64_t tag, ByteSpan part,
                  std::uint8_t flags) noexcept;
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
  std::uint64_t most_unapplied_;

  Lane& lane_;
  Peer& peer_;
  Route* route_;
  std::uint64_t token_; ///< the peer's, once it is addressed
  std::uint64_t id_;
  Resequencer replies_;
  Results results_;
  Natives natives_;
  std::pmr::list<WindowsFeeder> feeders_;
  bool is_fed_ = false; ///< among the lane's feeding streams
  bool garbled_ = false;
  std::optional<Failure> failure_;
  std::vector<std::shared_ptr<void>> orphans_;
};

} // namespace farside::transport
