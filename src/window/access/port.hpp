#pragma once

#include "team/courier.hpp"
#include "window/access/hook.hpp"
#include "window/access/plan.hpp"
#include "window/exposed_memory.hpp"
#include "window/insight/flows.hpp"
#include "window/insight/observers.hpp"
#include "window/native/destination.hpp"
#include "window/question.hpp"
#include "window/requests/pool.hpp"

#include <farside/detail/direct.hpp>
#include <farside/list.hpp>

#include <memory>
#include <mutex>

namespace farside::detail {

class Caller;

/// One context's use of one window: it issues each operation by its plan, and completes them. Its
/// state is under its worker's lock.
class Port final : public DirectPort {
public:
  /// What a window gives each of its ports.
  struct Parts {
    const Segments& segments;
    const team::Courier& courier;
    Health& health;
    FastPaths& fast_paths;
    HookSlot& hook;
    ExposedMemory& exposed;
    const Observers& observers;
    Caller* caller; ///< of remote functions, if the window has them
    /// Keeps all of these alive, for a request that outlives its window's handle.
    const std::weak_ptr<const void>& lifetime;
  };

  Port(const Parts& parts, transport::Worker& worker);

  [[nodiscard]] const Parts& parts() const noexcept { return parts_; }
  [[nodiscard]] transport::Worker& worker() const noexcept { return targets_.worker(); }
  [[nodiscard]] Targets& targets() noexcept { return targets_; }
  [[nodiscard]] RequestPool& requests() noexcept { return requests_; }
  /// Whether nothing is in flight, and nothing has gone wrong.
  [[nodiscard]] bool is_calm() const noexcept {
    return attention.load(std::memory_order_acquire) == 0;
  }

  // Issuing: port.cpp

  /// Checks, plans and carries out.
  void issue(const Operation& operation, transport::Tracker* tracker = nullptr,
             Completion completion = Completion::local);
  /// The remembered plan: adds a word to the command that the last operation to that rank opened,
  /// if it is of this kind and has room. The first takes no lock and calls nothing, and so serves
  /// only a thread that is busy with such operations.
  [[gnu::always_inline]] bool repeat_at_once(transport::WordKind kind, int rank,
                                             const transport::WordAccess& word) noexcept {
    return worker().lock.as_favorite([&]() __attribute__((always_inline)) {
      return extend(targets_.recall(rank), kind, word, parts_.fast_paths.epoch());
    });
  }
  /// The same, and after a flush it starts a new command of the kind that it remembers.
  bool repeat(transport::WordKind kind, int rank, const transport::WordAccess& word);
  void order(int rank);
  void order_all();

  // Issuing lists: port_list.cpp

  void issue_list(const ListOperation& operation);
  /// One rank's share of a list that has been checked.
  void issue_share(const ListOperation& operation, int rank, const Scattered& elements,
                   transport::Tracker* tracker, Completion completion);

  // The remembered plan of a card: port_lone.cpp. False if the call has to take the long way.

  [[nodiscard]] bool has_card() const noexcept { return parts_.segments.card.transfers(); }
  bool repeat_put(const void* source, std::size_t bytes, Address to) noexcept;
  bool repeat_get(void* result, std::size_t bytes, Address from) noexcept;
  /// For a target that has only the card's operations in flight, if they end at once.
  bool try_flush(int rank, Completion completion);

  // Questions to a rank's window: port.cpp

  /// Waits for the answer. `riders` follow in the same batch, and `last` after them; if the
  /// question is declined, none of them has happened.
  transport::Answer ask(int rank, const Query& query, const char* call,
                        std::span<const Transfer> riders = {}, const Query* last = nullptr);
  /// The most bytes of the batch that riders may take, each counting `rider_overhead` more.
  static constexpr std::size_t rider_room = longest_command;
  static constexpr std::size_t rider_overhead = 64;
  /// Issues what a declined question or the checking mode has kept, past the hook and before all
  /// later ones.
  void reissue(std::span<const Transfer> riders);
  /// Sends a question whose answer is of no interest.
  void tell(int rank, const Query& query);

  // Completing: port_completion.cpp

  /// The program's flushes.
  void flush(int rank, Completion completion);
  void flush_all(Completion completion);
  /// Their waiting alone, on behalf of `call`.
  void complete(int rank, Completion completion, const char* call);
  void complete_all(Completion completion, const char* call);
  /// Returns once whatever goes into the stream to `rank` next is applied after all so far.
  void settle_natives(int rank, const char* call);
  /// Has the open batch to `rank` ask for its acknowledgement, without sending it yet.
  void prepare_flush(int rank);
  /// Whether batches to `rank` are unacknowledged, and no result is due that would bring a reply.
  [[nodiscard]] bool lacks_only_acknowledgement(int rank);
  /// Sends the open batches of its context. Never waits.
  void send_open();
  /// Sends the batches that were open at the last call too. Never waits.
  void send_forgotten();

  // Leases on regions: port_native.cpp

  /// Stops using `rank`'s region. False while it may still be touched. For the server, and so under
  /// the first worker's lock.
  bool give_back(int rank, std::uint64_t region);

  /// Null unless the caller's operations are checked.
  [[nodiscard]] Inspector* inspector() const noexcept {
    return parts_.observers.inspector != nullptr && Inspector::sees_this_thread()
               ? parts_.observers.inspector
               : nullptr;
  }

  // For the profile, under the worker's lock: insight/observed_port.cpp
  /// Null unless there is a profile.
  [[nodiscard]] const Flows* flows() const noexcept { return flows_.get(); }
  /// A bundle of remote functions, which could have had `room` bytes.
  void count_calls(int rank, std::size_t bundle, std::size_t calls, std::size_t room) noexcept;

private:
  using Guard = Targets::Guard;

  [[nodiscard]] const team::Roster& roster() const noexcept { return parts_.courier.roster(); }
  [[nodiscard]] transport::Engine& engine() const noexcept { return parts_.courier.engine(); }
  /// Null inside a remote function, which takes no part in this rank's locks.
  [[nodiscard]] Hook* hook() const noexcept;
  [[nodiscard]] Hook* completion_hook() const noexcept {
    return worker().number == 0 ? hook() : nullptr; // it keeps no other context's
  }

  void finish(int rank, Completion completion);
  void finish_all(Completion completion);
  void after_flush();

  // While it is observed: insight/observed_port.cpp
  bool repeat_observed(transport::WordKind kind, int rank, const transport::WordAccess& word);
  void issue_observed(const Transfer& transfer, Plan plan, const std::optional<Signal>& signal);
  void issue_share_observed(const Transfer& lead, Plan plan, const Scattered& elements);
  void flush_observed(int rank, Completion completion);
  void count_planned(const Transfer& transfer, Plan plan, std::size_t operations) noexcept;
  /// `to` is null unless they are in its last batch.
  void count_sent(const Target* to, int rank, Action action, std::size_t each,
                  std::size_t operations) noexcept;

  // The batched and direct plans
  [[gnu::always_inline]] bool extend(Target* known, transport::WordKind kind,
                                     const transport::WordAccess& word,
                                     std::uint64_t epoch) noexcept {
    if (known == nullptr || known->planned_in != epoch || word.offset >= known->size ||
        kind.bytes > known->size - word.offset) {
      return false;
    }
    Traffic& traffic = *known->batched; // loaded early, or it would wait for the stores below
    if (!known->stream->extend_words(id_, kind, word)) {
      return false;
    }
    tally(traffic, kind.bytes);
    return true;
  }
  bool begin_again(Target& to, transport::WordKind kind, const transport::WordAccess& word);
  /// For a plain put or get on a segment that the inlined code could reach.
  bool try_copy(const Operation& operation) noexcept;
  void issue_planned(const Operation& operation, transport::Tracker* tracker,
                     Completion completion);
  /// If it `is_counted`, the plan is remembered under the epoch's complement, where only
  /// `repeat_observed` finds it.
  void start(const Transfer& transfer, Plan plan, const std::optional<Signal>& signal,
             bool is_counted);
  void start_share(const Transfer& lead, Plan plan, const Scattered& elements);
  static bool is_batched_share(Plan plan, const Scattered& elements) noexcept {
    return plan != Plan::direct && elements.size <= transport::wire::longest_word &&
           batches_as_list(plan, elements.count);
  }
  [[nodiscard]] Plan plan_of(const Transfer& transfer) const noexcept;
  void carry_out(const Transfer& transfer, Plan plan, std::uint64_t epoch);
  void apply(const Transfer& transfer, std::byte* base, const AtomicDomain& atomics) const noexcept;
  void access_own_region(const Transfer& transfer);
  /// Returns once the next command may go into the target's stream.
  void make_way(Guard& guard, Target& target, const char* call);
  void batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan);
  /// The same for a request, which leaves to the polls what there is no room for.
  void start_batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan);
  template <class Kind, class... Arguments>
  void park(Guard& guard, Target& target, const Arguments&... arguments) {
    transport::Stream& stream = *target.stream;
    targets_.await(guard, target, "an operation", [&] {
      return stream.natives().retired() >= target.after.natives && stream.takes_feeders();
    });
    targets_.soil(target);
    const auto parked = std::allocate_shared<Kind>(
        std::pmr::polymorphic_allocator<>{&stream.lane().pool()}, target, id_, arguments...);
    stream.add_feeder(id_, parked);
    parked->start();
    stream.feed();
  }
  /// After a call has added to a stream that had sent that many batches. It may unlock.
  void set_going(Guard& guard, Target& target, std::uint64_t sent, bool is_request);
  void batch_share(const Transfer& lead, const Scattered& elements);
  bool try_park_signal(const Transfer& transfer, const Signal& signal);
  void signal(int rank, const Signal& signal);
  void signal_element(Address element, const Signal& signal);
  transport::Answer ask(Guard& guard, Target& target, const Query& query, const char* call,
                        std::span<const Transfer> riders = {}, const Query* last = nullptr);
  static void tally(Traffic& traffic, std::size_t bytes, std::size_t operations = 1) noexcept {
    traffic.operations += operations;
    traffic.bytes += operations * bytes;
  }
  void tally_direct(int rank, std::size_t bytes, std::size_t operations = 1) const noexcept;
  /// The remote functions that the program has called, which go by the default context.
  void await_functions(int rank, const char* call) const;

  /// The target, if a lone put or get of these bytes may be posted at once.
  Target* open_for(Address at, std::size_t bytes) noexcept;
  template <class Start> bool post_lone(Target& to, Address at, std::size_t bytes, Start start);

  // The native plans: port_native.cpp. False if the transfer has to go by batch after all.
  bool try_natively(const Line& line, const Transfer& transfer, Plan plan, std::uint64_t epoch);
  bool try_pinned(const Line& line, const Transfer& transfer);
  /// Whether a `Plan::lone` is lone indeed.
  bool is_lone(const Line& line, const Transfer& transfer);
  /// Waits for the card's operations that a batched one must not overtake.
  static void step_around_card(const Line& line, const Transfer& transfer);
  bool find_regions(const Line& line, const Transfer& transfer, Destination& destination);
  KnownRegions::Entry lease(const Line& line, KnownRegions& known, std::uint64_t offset);
  void start_by_card(const Line& line, const Destination& destination, const Transfer& transfer,
                     Plan plan);
  /// Calls `use` with a line through the card to a rank of this node, and waits for all that it
  /// has started. No flush looks there, and no direct operation could wait for it.
  void through_own_card(int rank, const std::function<void(const Line&)>& use);

  Targets targets_;
  std::uint64_t id_;
  Parts parts_;
  bool is_observed_;
  RequestPool requests_;
  std::unique_ptr<Flows> flows_;
};

} // namespace farside::detail
