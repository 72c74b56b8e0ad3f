#pragma once

#include "team/courier.hpp"
#include "window/access/hook.hpp"
#include "window/access/plan.hpp"
#include "window/exposed_memory.hpp"
#include "window/health.hpp"
#include "window/question.hpp"

#include <farside/detail/direct.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace farside::detail {

/// The operations that went by load and store, which are counted only under FARSIDE_STATS.
struct DirectCount {
  std::atomic<std::uint64_t> operations = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

class RequestState;

/// A port's requests that are free for reuse. Thread-safe.
class RequestPool {
public:
  RequestPool() = default;
  RequestPool(const RequestPool&) = delete;
  RequestPool& operator=(const RequestPool&) = delete;
  ~RequestPool();

  RequestState& take();
  void give_back(RequestState& request) noexcept;

private:
  SpinLock lock_;
  RequestState* free_ = nullptr;
};

/// One context's use of one window: it issues each operation by its plan, and knows which targets
/// a flush has to wait for. Its state is under its worker's lock.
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
    DirectCount* direct_count;
    /// Keeps all of these alive, for a request that outlives its window's handle.
    const std::weak_ptr<const void>& lifetime;
  };

  Port(const Parts& parts, transport::Worker& worker);

  [[nodiscard]] const Parts& parts() const noexcept { return parts_; }
  [[nodiscard]] transport::Worker& worker() const noexcept { return worker_; }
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
  /// only a busy thread that keeps to one target.
  [[gnu::always_inline]] bool repeat_at_once(transport::WordKind kind, const void* value,
                                             Address to) noexcept {
    return worker_.lock.as_favorite([&]() __attribute__((always_inline)) {
      return extend(last_, kind, value, to);
    });
  }
  bool repeat(transport::WordKind kind, const void* value, Address to) noexcept;
  void order(int rank);

  // Questions to a rank's window: port.cpp

  /// Waits for the answer. `riders` follow in the same batch, and `last` after them; if the
  /// question is declined, none of them has happened.
  transport::Answer ask(int rank, const Query& query, const char* call,
                        std::span<const Transfer> riders = {}, const Query* last = nullptr);
  /// The most bytes of the batch that riders may take, each counting `rider_overhead` more.
  static constexpr std::size_t rider_room = longest_command;
  static constexpr std::size_t rider_overhead = 64;
  /// Issues the riders of a question that was declined, past the hook and before all later ones.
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
  /// Sends the batches that were open at the last call too. Never waits.
  void send_forgotten();
  /// For a revoked window. Afterwards nothing touches the buffers of its operations.
  void cancel();
  /// Forgets all targets, for good.
  void close() noexcept;

private:
  using Guard = std::unique_lock<BiasedLock>;
  /// The reverse of a lock guard.
  class Unlocked {
  public:
    explicit Unlocked(Guard& guard) : guard_{guard} { guard_.unlock(); }
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() { guard_.lock(); }

  private:
    Guard& guard_;
  };
  static constexpr std::size_t clean = SIZE_MAX;

  struct Target {
    transport::Stream* stream;
    int rank;
    std::uint64_t size;
    Traffic* batched; ///< the worker's counters for the two ways to it
    Traffic* native;
    /// The epoch of the fast paths in which the last batched operation was planned.
    std::uint64_t planned_in = 0;
    std::size_t dirty_index = clean;
    /// This port's last operation of each kind. The stream also carries other windows'.
    transport::Mark issued = {};
    /// What must be applied before an operation that the stream would not keep behind it.
    transport::Mark after = {};
    std::uint64_t seen_batch = 0; ///< by `send_forgotten`
    /// Null if there is no native access.
    std::optional<std::unique_ptr<transport::RemoteKey>> key = std::nullopt;
  };

  [[nodiscard]] const team::Roster& roster() const noexcept { return parts_.courier.roster(); }
  [[nodiscard]] transport::Engine& engine() const noexcept { return parts_.courier.engine(); }
  [[nodiscard]] Hook* completion_hook() const noexcept {
    return worker_.number == 0 ? parts_.hook.active() : nullptr; // it keeps no other context's
  }

  /// A rank of this node has a second one, over the network, for NIC atomics.
  Target& target(int rank, transport::Via via);
  Target& target(int rank);
  Target* find_dirty(int rank) noexcept;
  void soil(Target& target);
  /// Throws what went wrong on the way to `mark`, and notes if that leaves it clean.
  void conclude(Target& target, const transport::Mark& mark, const char* call);

  /// Makes progress until `done()`, which it calls under the lock. Throws if the target is lost
  /// or the window revoked. Either way it leaves `guard` locked.
  template <class Done> void await(Guard& guard, Target& target, const char* call, Done done) {
    for (transport::Wait wait{engine(), worker_}; target.stream->failure() != nullptr || !done();) {
      wait_once(guard, wait, target, call);
    }
  }
  void await(Guard& guard, Target& target, transport::Mark mark, Completion completion,
             const char* call);
  void wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call);
  /// Sends what must leave before `mark` can be reached.
  static void set_off(transport::Stream& stream, const transport::Mark& mark,
                      Completion completion);
  void after_flush();

  // The batched and direct plans
  [[gnu::always_inline]] bool extend(Target* known, transport::WordKind kind, const void* value,
                                     Address to) noexcept {
    if (known == nullptr || known->rank != to.rank ||
        known->planned_in != parts_.fast_paths.epoch() || to.offset >= known->size ||
        kind.bytes > known->size - to.offset) {
      return false;
    }
    Traffic& traffic = *known->batched; // loaded early, or it would wait for the stores below
    if (!known->stream->extend_words(id_, kind, to.offset, value)) {
      return false;
    }
    tally(traffic, kind.bytes);
    return true;
  }
  void carry_out(const Transfer& transfer, Plan plan, std::uint64_t epoch);
  void apply(const Transfer& transfer, std::byte* base, const AtomicDomain& atomics) const noexcept;
  void access_own_region(const Transfer& transfer);
  /// Returns once the next command may go into the target's stream.
  void make_way(Guard& guard, Target& target, const char* call);
  void batch(Guard& guard, Target& target, const Transfer& transfer, Plan plan);
  static void note_batched(Target& target) noexcept;
  void signal(int rank, const Signal& signal);
  transport::Answer ask(Guard& guard, Target& target, const Query& query, const char* call,
                        std::span<const Transfer> riders = {}, const Query* last = nullptr);
  static void tally(Traffic& traffic, std::size_t bytes) noexcept {
    ++traffic.operations;
    traffic.bytes += bytes;
  }

  // The native plans: port_native.cpp. False if the transfer has to go by batch after all.
  bool try_native(Guard& guard, Target& target, const Transfer& transfer);
  bool try_pinned_native(Guard& guard, Target& target, const Transfer& transfer);
  void nic_atomic(const Transfer& transfer);
  transport::RemoteKey* key_of(Target& target);
  void transfer_natively(Guard& guard, Target& target, transport::RemoteKey& key,
                         std::uint64_t offset, const Transfer& transfer);
  template <class Start>
  void post(Guard& guard, Target& target, transport::Tracker* tracker, Start start);
  void await_natives(Guard& guard, Target& target, const char* call);

  transport::Worker& worker_;
  Target* last_ = nullptr;
  std::uint64_t id_;
  Parts parts_;
  /// A NIC's second target is under the rank's complement.
  std::unordered_map<int, Target> targets_;
  std::vector<Target*> dirty_;
  bool cancelled_ = false;
  RequestPool requests_;
};

} // namespace farside::detail
