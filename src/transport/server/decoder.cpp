#include "transport/server/decoder.hpp"

#include "transport/server/reply.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>

namespace farside::transport {
namespace {

using detail::load_word;
using wire::Command;
using wire::Status;
using wire::Verb;

constexpr std::size_t max_letter = std::size_t{1} << 30;

bool is_atomic(Verb verb) noexcept {
  return verb == Verb::accumulate || verb == Verb::get_accumulate || verb == Verb::compare_swap ||
         (verb >= Verb::accumulate_words && verb <= Verb::compare_swap_words);
}

class Decoder {
public:
  Decoder(Server& server, Lane& lane, Inbound& inbound, const wire::Header& header) noexcept
      : server_{server}, lane_{lane}, inbound_{inbound}, reply_{lane, inbound, header.stream},
        wants_reply_{(header.flags & wire::Header::wants_reply) != 0}, window_{server.find(
                                                                           inbound.window)} {}

  bool run(ByteSpan commands) {
    bool well_formed = true;
    while (well_formed && !commands.empty()) {
      // For `Stream::order`: this command's stores follow all of the last one, its loads the loads.
      std::atomic_thread_fence(std::memory_order_acq_rel);
      well_formed = next(commands);
    }
    if (inbound_.route == nullptr) {
      return false;
    }
    if (!well_formed) {
      reply_.add({.status = Status::malformed, .is_result = 0});
    }
    reply_.finish(wants_reply_);
    return well_formed;
  }

private:
  /// Takes one command off `rest`.
  bool next(ByteSpan& rest) {
    if (rest.size() < sizeof(Command)) {
      return false;
    }
    const auto command = load_word<Command>(rest.data());
    const std::size_t head =
        sizeof command + ((command.flags & Command::strided) != 0 ? sizeof(wire::Shape) : 0);
    const std::size_t payload_bytes = wire::payload_bytes(command);
    if (rest.size() < head + wire::padded(payload_bytes) ||
        (inbound_.route == nullptr) != (command.verb == Verb::introduce) ||
        (is_atomic(command.verb) && !supports(command.type, command.op))) {
      return false;
    }
    Run run{static_cast<std::int64_t>(command.offset), command.bytes};
    if (head != sizeof command) {
      const auto shape = load_word<wire::Shape>(rest.data() + sizeof command);
      run = {run.offset, shape.length, shape.count, shape.stride};
    }
    const ByteSpan payload = rest.subspan(head, payload_bytes);
    rest = rest.subspan(head + wire::padded(payload_bytes));

    switch (command.verb) {
    case Verb::introduce: return introduce(command, payload);
    case Verb::select:
      inbound_.window = command.offset;
      window_ = server_.find(inbound_.window);
      refused_ = false;
      return true;
    case Verb::put:
    case Verb::get:
    case Verb::accumulate:
    case Verb::get_accumulate:
    case Verb::compare_swap: return access(command, run, payload);
    case Verb::put_words:
    case Verb::get_words:
    case Verb::accumulate_words:
    case Verb::get_accumulate_words:
    case Verb::compare_swap_words: return words(command, payload);
    case Verb::signal: return signal(command, payload);
    case Verb::letter: return letter(command, payload);
    case Verb::call: return call(payload);
    }
    return false;
  }

  bool introduce(const Command& command, ByteSpan payload) {
    if (payload.size() <= sizeof(std::uint64_t)) {
      return false;
    }
    inbound_.origin = {load_word<std::uint64_t>(payload.data()), command.offset};
    inbound_.route = &lane_.outbox().route(payload.subspan(sizeof(std::uint64_t)));
    return true;
  }

  /// Whether the window takes commands now. If not, says so in the reply.
  bool admits(bool has_result) {
    if (skipping_) [[unlikely]] {
      if (has_result) {
        reply_.add({.status = Status::declined});
      }
      return false;
    }
    if (window_ == nullptr || window_->revoked->load() != 0) [[unlikely]] {
      const std::int32_t revoked =
          window_ == nullptr ? server_.revoker_of(inbound_.window) + 1 : window_->revoked->load();
      if (window_ != nullptr) {
        window_->has_refused = true;
      }
      refuse(Status::no_window, has_result, static_cast<std::uint32_t>(revoked), 0);
      return false;
    }
    return true;
  }

  void refuse(Status status, bool has_result, std::uint64_t offset, std::uint64_t bytes) {
    if (has_result || !std::exchange(refused_, true)) { // a flush reports only the first anyway
      const wire::Refusal refusal{inbound_.window, offset, bytes};
      std::memcpy(reply_.add({.status = status, .is_result = has_result, .bytes = sizeof refusal}),
                  &refusal, sizeof refusal);
    }
  }

  bool access(const Command& command, const Run& run, ByteSpan payload) {
    const std::size_t element = is_atomic(command.verb) ? size_of(command.type) : 1;
    const std::uint32_t result_bytes = wire::returns_data(command.verb) ? command.bytes : 0;
    const bool has_result = result_bytes != 0 || (command.flags & Command::confirmed) != 0;
    if (command.bytes == 0 || run.bytes() != command.bytes || (run.length & (element - 1)) != 0 ||
        (command.verb == Verb::compare_swap && (command.bytes != element || element > 8)) ||
        (has_result && !reply_.may_ask(result_bytes))) {
      return false;
    }
    if (!admits(has_result)) {
      return true;
    }
    std::byte* const first = locate_whole(run);
    if (first == nullptr && !has_every_block(run)) {
      refuse(Status::out_of_range, has_result, command.offset, command.bytes);
      return true;
    }
    keep_order(result_bytes != 0 || is_atomic(command.verb), command.verb == Verb::put);
    std::byte* const result = has_result ? reply_.add({.bytes = result_bytes}) : nullptr;
    if (first != nullptr) [[likely]] {
      apply(command, first, run, payload.data(), result);
      return true;
    }
    for (std::uint64_t block = 0; block < run.count; ++block) {
      const std::uint64_t offset = offset_of(run, block);
      const std::size_t done = block * run.length;
      apply(command, window_->locate(offset, run.length),
            {static_cast<std::int64_t>(offset), run.length},
            payload.empty() ? nullptr : payload.data() + done,
            result_bytes == 0 ? nullptr : result + done);
    }
    return true;
  }

  /// A load would pass earlier stores, on x86 too. An atomic that changes nothing is only a load.
  void keep_order(bool loads, bool stores) noexcept {
    if (loads && std::exchange(has_stored_, false)) {
      detail::full_fence();
    }
    has_stored_ |= stores;
  }

  static std::uint64_t offset_of(const Run& run, std::uint64_t block) noexcept {
    return static_cast<std::uint64_t>(run.offset) + block * static_cast<std::uint64_t>(run.stride);
  }

  /// The address of the first block, if the gaps between the blocks are exposed too.
  [[nodiscard]] std::byte* locate_whole(const Run& run) const noexcept {
    std::int64_t last = 0;
    if (run.offset < 0 || __builtin_mul_overflow(run.count - 1, run.stride, &last) ||
        __builtin_add_overflow(last, run.offset, &last) || last < 0) {
      return nullptr;
    }
    const auto [low, high] = std::minmax(run.offset, last);
    std::byte* const lowest = window_->locate(static_cast<std::uint64_t>(low),
                                              static_cast<std::uint64_t>(high - low) + run.length);
    return lowest == nullptr ? nullptr : lowest + (run.offset - low);
  }

  /// In a dynamic window, a run may step over memory that is not attached.
  [[nodiscard]] bool has_every_block(const Run& run) const noexcept {
    for (std::uint64_t block = 0; block < run.count; ++block) {
      if (window_->locate(offset_of(run, block), run.length) == nullptr) {
        return false;
      }
    }
    return true;
  }

  void apply(const Command& command, std::byte* first, const Run& run, const std::byte* source,
             std::byte* result) const noexcept {
    const auto packed = static_cast<std::int64_t>(run.length);
    switch (command.verb) {
    case Verb::put: copy_blocks(first, run.stride, source, packed, run.length, run.count); break;
    case Verb::get: copy_blocks(result, packed, first, run.stride, run.length, run.count); break;
    case Verb::compare_swap:
      window_->atomics.compare_swap(first, static_cast<std::uint64_t>(run.offset), run.length,
                                    source, source + run.length, result);
      break;
    default:
      window_->atomics.update(first, run, command.type, command.op, source,
                              command.verb == Verb::get_accumulate ? result : nullptr);
    }
  }

  bool words(const Command& command, ByteSpan payload) {
    const auto kind = WordKind::of(command);
    std::optional<Scattered> elements = read_words(command, payload);
    const bool fetches = kind.has_result();
    const bool confirms = !fetches && (command.flags & Command::confirmed) != 0;
    if (!elements ||
        ((fetches || confirms) && !reply_.may_ask(fetches ? elements->count * kind.bytes : 0))) {
      return false;
    }
    if (!admits(fetches || confirms)) {
      return true;
    }
    keep_order(kind.action != Action::put, kind.action == Action::put);
    std::optional<std::uint64_t> first_refused;
    for (Scattered& rest = *elements; rest.count != 0;) {
      const std::uint64_t offset = rest.offset(0);
      // Those in the segment go together. A dynamic window's go one by one.
      std::byte* const first = window_->locate(offset, kind.bytes);
      Scattered some = rest.first(first != nullptr ? std::max(count_in_segment(rest), 1UL) : 1);
      rest.skip(some.count);
      if (first != nullptr) [[likely]] {
        const auto bytes = static_cast<std::uint32_t>(some.count * kind.bytes);
        some.result = fetches ? reply_.add({.bytes = bytes}) : nullptr;
        window_->atomics.scatter(kind.action, displaced(first, -static_cast<std::int64_t>(offset)),
                                 some, kind.type, kind.op, (command.flags & Command::listed) != 0);
      } else if (confirms) {
        first_refused = first_refused.value_or(offset);
      } else {
        refuse(Status::out_of_range, fetches, offset, kind.bytes);
      }
    }
    if (confirms && first_refused) {
      refuse(Status::out_of_range, true, *first_refused, kind.bytes);
    } else if (confirms) {
      reply_.add({});
    }
    return true;
  }

  /// Nothing if they are malformed.
  std::optional<Scattered> read_words(const Command& command, ByteSpan payload) {
    const auto kind = WordKind::of(command);
    const bool swaps = kind.action == Action::compare_swap;
    const bool shares = (command.flags & Command::one_operand) != 0;
    const std::size_t shared = kind.shared_bytes(command.flags);
    const bool is_narrow = (command.flags & Command::narrow) != 0;
    const std::size_t record = kind.record_bytes(command.flags);
    if ((is_narrow && shared != kind.operand_bytes()) || command.offset == 0 ||
        command.offset > (swaps ? 8 : wire::longest_word) ||
        (is_atomic(command.verb) && kind.bytes != size_of(kind.type)) || payload.size() <= shared ||
        (payload.size() - shared) % record != 0) {
      return std::nullopt;
    }
    const std::byte* const operands = payload.data() + (shares ? 0 : sizeof(std::uint64_t));
    const std::size_t count = (payload.size() - shared) / record;
    return Scattered{.count = count,
                     .size = kind.bytes,
                     .offsets = is_narrow ? widen(payload.data() + shared, count)
                                          : payload.data() + shared,
                     .offset_stride = std::max(record, sizeof(std::uint64_t)),
                     .source = kind.has_source() ? operands + (swaps ? 8 : 0) : nullptr,
                     .expected = swaps ? operands : nullptr,
                     .operand_stride = shares ? 0 : record};
  }

  const std::byte* widen(const std::byte* offsets, std::size_t count) {
    std::vector<std::uint64_t>& wide = server_.scratch;
    persist([&] { wide.resize(std::max(wide.size(), count)); });
    std::uint64_t* const each = wide.data();
    for (std::size_t i = 0; i != count; ++i) {
      each[i] = load_word<std::uint32_t>(offsets + i * sizeof(std::uint32_t));
    }
    return reinterpret_cast<const std::byte*>(each);
  }

  /// How many lie in the segment before the first that does not.
  [[nodiscard]] std::size_t count_in_segment(const Scattered& elements) const noexcept {
    if (window_->memory.size() < elements.size) {
      return 0;
    }
    const std::uint64_t last = window_->memory.size() - elements.size;
    std::size_t count = 0;
    while (count != elements.count && elements.offset(count) <= last) {
      ++count;
    }
    return count;
  }

  bool signal(const Command& command, ByteSpan payload) {
    if (payload.size() != sizeof(std::uint64_t) ||
        (window_ != nullptr && command.offset >= window_->signals.size())) {
      return false;
    }
    if (admits(false)) {
      apply_signal(window_->signals[command.offset], command.op == Op::sum,
                   load_word<std::uint64_t>(payload.data()));
    }
    return true;
  }

  bool letter(const Command& command, ByteSpan payload) {
    Bytes& text = inbound_.letter;
    if (payload.size() < sizeof(std::uint64_t) || text.size() > max_letter) {
      return false;
    }
    persist(
        [&] { text.insert(text.end(), payload.begin() + sizeof(std::uint64_t), payload.end()); });
    if ((command.flags & Command::continued) != 0) {
      return true;
    }
    Bytes whole = std::exchange(text, {});
    const auto tag = load_word<std::uint64_t>(payload.data());
    if ((command.flags & Command::for_window) == 0) {
      server_.mailbox().deliver({command.offset, tag, inbound_.origin.id}, std::move(whole));
      return true;
    }
    const Exposure* const window = server_.find(command.offset);
    Recipient* const recipient = window != nullptr                         ? window->recipient
                                 : command.offset == wire::directory_group ? server_.directory
                                                                           : nullptr;
    return recipient == nullptr || recipient->receive(tag, std::move(whole));
  }

  bool call(ByteSpan payload) {
    if (payload.size() != sizeof(wire::Call) || !reply_.may_ask(0)) {
      return false;
    }
    if (skipping_ || window_ == nullptr) {
      admits(true);
      return true;
    }
    const std::optional<Bytes> answer = persist(
        [&] { return window_->answer(load_word<wire::Call>(payload.data()), lane_.via()); });
    if (answer) {
      std::copy(answer->begin(), answer->end(),
                reply_.add({.bytes = static_cast<std::uint32_t>(answer->size())}));
    } else {
      server_.park(*window_);
      skipping_ = true;
      reply_.add({.status = Status::declined});
    }
    return true;
  }

  Server& server_;
  Lane& lane_;
  Inbound& inbound_;
  Reply reply_;
  bool wants_reply_;
  Exposure* window_;
  bool refused_ = false;
  bool skipping_ = false;
  bool has_stored_ = false;
};

} // namespace

bool apply_batch(Server& server, Lane& lane, Inbound& inbound, ByteSpan batch) noexcept {
  const auto header = load_word<wire::Header>(batch.data());
  try {
    return Decoder{server, lane, inbound, header}.run(batch.subspan(sizeof header));
  } catch (const std::bad_alloc&) {
    server.starve();
    return false;
  } catch (const std::exception& error) {
    std::string message;
    note_failure(message, "a batch from another rank was cut short: ", error.what());
    warn(message);
    return false;
  }
}

} // namespace farside::transport
