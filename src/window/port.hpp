#pragma once

#include "transport/progress/wait.hpp"
#include "window/transfer.hpp"

#include <farside/detail/direct.hpp>
#include <farside/operation.hpp>

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace farside::detail {

class WindowState;

/// One context's use of one window: it chooses each operation's path, and knows which targets a
/// flush has to wait for. Its state is under its worker's lock.
class Port final : public DirectPort {
public:
  /// In `attention`, for good: every flush must come to the library.
  static constexpr std::uint32_t wary = 1U << 31;

  Port(WindowState& window, transport::Worker& worker) noexcept
      : window_{window}, worker_{worker} {}

  [[nodiscard]] WindowState& window() const noexcept { return window_; }
  [[nodiscard]] transport::Worker& worker() const noexcept { return worker_; }

  // Issuing: port_issue.cpp

  void issue(const Operation& operation, transport::Tracker* tracker = nullptr,
             Completion completion = Completion::local);
  /// The short ways for a series of small operations of one kind. The first takes no lock and
  /// calls nothing, for a busy thread that keeps to one target. False if it needs the next way.
  [[gnu::always_inline]] inline bool try_word_again(transport::WordKind kind, const void* value,
                                                    Address to) noexcept;
  bool try_word(transport::WordKind kind, const void* value, Address to) noexcept;
  void signal(int rank, const Signal& signal);
  void order(int rank);

  /// Asks `rank`'s window something, and waits for the answer. `riders` follow in the same batch,
  /// and `last` after them; if the question is declined, none of them has happened.
  transport::Answer ask(int rank, const transport::wire::Call& call, const char* name,
                        std::span<const Transfer> riders = {},
                        const transport::wire::Call* last = nullptr);
  /// The most bytes of the batch that riders may take, each counting `rider_overhead` more.
  static constexpr std::size_t rider_room = 1800;
  static constexpr std::size_t rider_overhead = 64;
  /// Sends it by batch or natively, as suits it, past the window's gates.
  void dispatch(const Transfer& transfer, std::uint64_t pass = 0, bool signalled = false);

  // Completing: port.cpp

  void flush(int rank, Completion completion, const char* call);
  void flush_all(Completion completion, const char* call);
  /// Returns once whatever goes into the stream to `rank` next is applied after all so far.
  void settle_natives(int rank, const char* call);
  /// Has the open batch to `rank` ask for its acknowledgement, without sending it yet.
  void prepare_flush(int rank);
  /// For a revoked window. Afterwards nothing touches the buffers of its operations.
  void abandon();
  /// Forgets all targets, for good.
  void close() noexcept;

private:
  using Guard = std::unique_lock<BiasedLock>;
  static constexpr std::size_t clean = SIZE_MAX;

  struct Target {
    transport::Stream* stream;
    int rank;
    std::uint64_t size;
    Traffic* batched; ///< the worker's counters for the two ways to it
    Traffic* native;
    /// The window's gate epoch, if nothing stands between `try_word` and the stream.
    std::uint64_t pass = 0;
    std::size_t dirty_index = clean;
    /// From `order`: what must have been applied before an operation on another path starts.
    std::optional<transport::Mark> after = std::nullopt;
    /// Null if there is no native access.
    std::optional<std::unique_ptr<transport::RemoteKey>> key = std::nullopt;
  };

  /// A rank of this node has a second one, over the network, for NIC atomics.
  Target& target(int rank, transport::Via via);
  Target& target(int rank);
  Target* find_dirty(int rank) noexcept;
  void soil(Target& target);
  /// Throws what went wrong on the way to `mark`, and notes if that leaves it clean.
  void conclude(Target& target, const transport::Mark& mark, const char* call);

  /// Makes progress until `done()`, which it calls under the lock. Throws if the target is lost
  /// or the window revoked.
  template <class Done> void await(Guard& guard, Target& target, const char* call, Done done) {
    for (transport::Wait wait = start_waiting(); target.stream->failure() != nullptr || !done();) {
      wait_once(guard, wait, target, call);
    }
  }
  [[nodiscard]] transport::Wait start_waiting() const noexcept;
  void await(Guard& guard, Target& target, const transport::Mark& mark, Completion completion,
             const char* call);
  void wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call);
  void await_order(Guard& guard, Target& target, bool native);

  // The paths
  [[gnu::always_inline]] inline bool extend(Target* known, transport::WordKind kind,
                                            const void* value, Address to) noexcept;
  /// Skips the gates, if an earlier operation has passed them in the same epoch.
  bool try_small(const Transfer& transfer, std::uint64_t pass);
  bool try_own_region(const Transfer& transfer);
  void batch(Guard& guard, Target& target, const Transfer& transfer);
  static void tally(Traffic& traffic, std::size_t bytes) noexcept {
    ++traffic.operations;
    traffic.bytes += bytes;
  }

  // Native operations: port_native.cpp
  [[nodiscard]] bool prefers_native(const Target& target, const Transfer& transfer,
                                    bool signalled) const noexcept;
  transport::RemoteKey* key_of(Target& target);
  bool try_native(Guard& guard, Target& target, const Transfer& transfer);
  bool try_native_pinned(Guard& guard, Target& target, const Transfer& transfer);
  void transfer_natively(Guard& guard, Target& target, transport::RemoteKey& key,
                         std::uint64_t offset, const Transfer& transfer);
  template <class Start>
  void post(Guard& guard, Target& target, transport::Tracker* tracker, Start start);
  void nic_atomic(const Transfer& transfer);

  WindowState& window_;
  transport::Worker& worker_;
  Target* last_ = nullptr;
  std::unordered_map<int, Target>
      targets_; ///< a NIC's second target is under the rank's complement
  std::vector<Target*> dirty_;
};

} // namespace farside::detail
