#pragma once

// What a message holds. A batch is a header and commands; its reply is a header and entries.
// Every record is padded to 8 bytes. All ranks of a job run one version on one byte order.

#include <farside/element.hpp>
#include <farside/operation.hpp>

#include <cstddef>
#include <cstdint>

namespace farside::transport::wire {

constexpr std::size_t padded(std::size_t bytes) noexcept { return (bytes + 7) & ~std::size_t{7}; }

struct Header {
  static constexpr std::uint16_t is_reply = 1;
  static constexpr std::uint16_t wants_reply = 2;

  std::uint64_t token;    ///< the receiver's secret
  std::uint64_t stream;   ///< chosen by the origin, for one of its contexts and one target
  std::uint32_t sequence; ///< counts each direction's messages from 0
  std::uint16_t flags;
  std::uint16_t applied; ///< in a reply: the low bits of the number of batches applied
};

/// In the place of a window: letters for it go to the process's Directory.
inline constexpr std::uint64_t directory_group = 1;
inline constexpr std::uint64_t greeting_tag = 0;

enum class Verb : std::uint8_t {
  introduce,      ///< the first of a stream. offset: the origin's token; payload: id and address
  select,         ///< offset: the window of the commands that follow in this stream
  put,            ///< payload: the data
  get,            ///< has a result
  accumulate,     ///< payload: the operands
  get_accumulate, ///< payload: the operands, unless `no_op`; has a result
  compare_swap,   ///< payload: expected and desired; has a result
  // The same five on single elements all over the window. offset: the size of each; payload: for
  // each its offset and its operands. The result is the elements, packed, in one entry or more.
  put_words,
  get_words,
  accumulate_words,
  get_accumulate_words,
  compare_swap_words,
  signal, ///< offset: the slot; op: `sum` or `replace`; payload: the value
  letter, ///< offset: the group; payload: a tag, then the text
  call,   ///< payload: a Call; has a result
};

struct Command {
  static constexpr std::uint8_t strided = 1;      ///< a Shape precedes the payload
  static constexpr std::uint8_t confirmed = 2;    ///< has a result, if only an empty one
  static constexpr std::uint8_t continued = 4;    ///< the next letter is more of this one
  static constexpr std::uint8_t listed = 8;       ///< the words are of one list, and so bulk work
  static constexpr std::uint8_t one_operand = 16; ///< it precedes the words, which have none
  static constexpr std::uint8_t for_window = 32;  ///< the letter goes to the window's Recipient
  /// The words have no operands of their own, and offsets of 32 bits.
  static constexpr std::uint8_t narrow = 64;

  Verb verb;
  ElementType type = ElementType::uint8;
  Op op = Op::replace;
  std::uint8_t flags = 0;
  std::uint32_t bytes = 0; ///< of the payload, or of the result where that is all there is
  std::uint64_t offset = 0;
};

constexpr bool returns_data(Verb verb) noexcept {
  return verb == Verb::get || verb == Verb::get_accumulate || verb == Verb::compare_swap;
}

constexpr std::size_t payload_bytes(const Command& command) noexcept {
  switch (command.verb) {
  case Verb::get: return 0;
  case Verb::get_accumulate: return command.op == Op::no_op ? 0 : command.bytes;
  case Verb::compare_swap: return 2 * std::size_t{command.bytes};
  default: return command.bytes;
  }
}

struct Shape {
  std::uint32_t length;
  std::uint32_t count;
  std::int64_t stride;
};

inline constexpr std::size_t longest_word = 32;

/// An operation on one small element. Consecutive ones of a kind share one command.
struct WordKind {
  Action action;
  ElementType type;
  Op op;
  std::uint8_t bytes;

  static constexpr WordKind copying(Action action, std::size_t bytes) noexcept {
    return {action, ElementType::uint8, Op::replace, static_cast<std::uint8_t>(bytes)};
  }
  friend bool operator==(const WordKind&, const WordKind&) = default;

  /// From a command of words.
  static constexpr WordKind of(const Command& command) noexcept {
    return {static_cast<Action>(static_cast<int>(command.verb) - static_cast<int>(Verb::put_words)),
            command.type, command.op, static_cast<std::uint8_t>(command.offset)};
  }

  [[nodiscard]] constexpr Verb verb() const noexcept {
    return static_cast<Verb>(static_cast<int>(Verb::put_words) + static_cast<int>(action));
  }
  [[nodiscard]] constexpr bool has_source() const noexcept {
    return action != Action::get && (action != Action::get_accumulate || op != Op::no_op);
  }
  [[nodiscard]] constexpr bool has_result() const noexcept {
    return action != Action::put && action != Action::accumulate;
  }
  /// Any expected value comes first, and each is padded.
  [[nodiscard]] constexpr std::size_t operand_bytes() const noexcept {
    return padded(bytes) * (action == Action::compare_swap ? 2 : has_source() ? 1 : 0);
  }
  /// What precedes the words of a command with those flags.
  [[nodiscard]] constexpr std::size_t shared_bytes(std::uint8_t flags) const noexcept {
    return (flags & Command::one_operand) != 0 ? operand_bytes() : 0;
  }
  /// What each of them takes: its offset, and any operands of its own.
  [[nodiscard]] constexpr std::size_t record_bytes(std::uint8_t flags) const noexcept {
    return (flags & Command::narrow) != 0
               ? sizeof(std::uint32_t)
               : sizeof(std::uint64_t) + operand_bytes() - shared_bytes(flags);
  }
};

/// A question for the window itself, which the transport does not look into. If the window
/// declines, the rest of the batch is skipped: that is how operations ride with a lock request.
struct Call {
  std::uint32_t question;
  std::int32_t rank; ///< the caller's
  std::uint64_t first = 0;
  std::uint64_t second = 0;
};
/// The longest answer to a Call.
inline constexpr std::size_t max_answer = 1024;

enum class Status : std::uint8_t {
  ok,
  declined, ///< a call that was declined, or a command behind it
  no_window,
  out_of_range,
  malformed, ///< ends the stream
};

struct Entry {
  Status status = Status::ok;
  std::uint8_t is_result = 1; ///< 0 for the refusal of a command that has no result
  std::uint16_t unused = 0;
  std::uint32_t bytes = 0; ///< of the data, or of the Refusal, that follows
};

struct Refusal {
  std::uint64_t window;
  std::uint64_t offset; ///< with `no_window`: one more than the rank that revoked it, or 0
  std::uint64_t bytes;
};

} // namespace farside::transport::wire
