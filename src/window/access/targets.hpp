#pragma once

#include "core/invariant.hpp"
#include "team/courier.hpp"
#include "team/rank_cache.hpp"
#include "window/health.hpp"
#include "window/native/directory_reader.hpp"
#include "window/native/footprints.hpp"

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace farside::detail {

/// One rank, as one port reaches it through one back end.
struct Target {
  static constexpr std::size_t clean = SIZE_MAX;

  struct Regions {
    explicit Regions(transport::Stream& stream) noexcept : known{stream} {}
    KnownRegions known;
    DirectoryReader directory;
  };

  transport::Stream* stream;
  int rank;
  std::uint64_t size;
  Traffic* batched; ///< the worker's counters for the two ways to it
  Traffic* native;
  Footprints footprints;
  /// The epoch of the fast paths in which the last batched operation was planned.
  std::uint64_t planned_in = 0;
  /// Its kind, if any other of that kind would be planned as a word too. Else of no bytes.
  transport::WordKind planned_kind = {};
  /// The epoch of the last put or get by the card, and the way that it took.
  std::uint64_t lone_in = 0;
  transport::Endpoint* endpoint = nullptr;
  std::size_t dirty_index = clean;
  /// This port's last operation of each kind. The stream also carries other windows'.
  transport::Mark issued = {};
  /// What must be applied before an operation that the stream would not keep behind it.
  transport::Mark after = {};
  std::uint64_t seen_batch = 0; ///< by `send_forgotten`

  // Numbers of native operations
  std::uint64_t posted = 0;    ///< the last of all, farside's own included
  std::uint64_t borrowing = 0; ///< the last that uses a buffer of the program's
  std::uint64_t last_signal = 0;

  /// Small operations since it was last clean, and the batch that asked whether it answers.
  std::uint64_t run = 0;
  std::uint64_t probe = 0;

  /// Operations that were left to the stream's polls, and how many of them are in batches by now.
  std::uint64_t parked = 0;
  std::uint64_t unparked = 0;
  /// Whether `after` is to include them, once they are.
  bool after_parked = false;
  /// Among the targets that have had an operation since all were last ordered.
  bool is_unordered = false;

  /// Once they are fetched. Null if there is no native access.
  std::optional<std::unique_ptr<transport::RemoteKey>> key = std::nullopt;
  std::unique_ptr<transport::RemoteKey> control_key = nullptr;
  std::unique_ptr<Regions> regions = nullptr;

  [[nodiscard]] bool has_parked() const noexcept { return parked != unparked; }
  /// After the stream has taken more commands.
  void note_batched() noexcept {
    const transport::Mark now = stream->mark();
    issued.batches = now.batches;
    issued.results = now.results;
  }
  /// Later operations are applied after all so far.
  void order() noexcept {
    after = issued;
    after_parked = has_parked();
    stream->order(); // which ends the open command, so the next word is planned afresh
  }
  /// What a flush waits for.
  [[nodiscard]] transport::Mark goal(Completion completion) const noexcept {
    return {issued.batches, issued.results,
            completion == Completion::local ? borrowing : issued.natives};
  }
};

/// The ranks that one port has dealt with, which of them have something in flight, and the waits
/// for them. Used under the worker's lock, unless a call says that it takes it.
class Targets {
public:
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

  /// Each dirty target counts in `attention`.
  Targets(const Segments& segments, const team::Courier& courier, Health& health,
          transport::Worker& worker, std::atomic<std::uint32_t>& attention) noexcept
      : worker_{worker}, segments_{segments}, courier_{courier}, health_{health}, attention_{
                                                                                      attention} {}

  [[nodiscard]] transport::Worker& worker() const noexcept { return worker_; }
  [[nodiscard]] const Segments& segments() const noexcept { return segments_; }
  [[nodiscard]] const team::Courier& courier() const noexcept { return courier_; }
  [[nodiscard]] transport::Engine& engine() const noexcept { return courier_.engine(); }
  [[nodiscard]] Health& health() const noexcept { return health_; }

  Target& of(int rank) {
    Target* const found = recent_.find(rank);
    return found != nullptr
               ? *found
               : recent_.remember(find_or_add(rank, courier_.roster().peer(rank).via()));
  }
  /// The same, but a rank of this node has a second one, which is never left dirty.
  Target& by_card(int rank) { return find_or_add(rank, transport::Via::network); }
  /// Null unless the port has dealt with it.
  [[nodiscard]] Target* find(int rank) noexcept {
    Target* const found = recent_.find(rank);
    return found != nullptr ? found : look_up(rank);
  }
  [[nodiscard]] Target* find_dirty(int rank) noexcept {
    Target* const found = find(rank);
    return found != nullptr && found->dirty_index != Target::clean ? found : nullptr;
  }
  /// As `find`, but it calls nothing, and so may miss.
  [[nodiscard, gnu::always_inline]] Target* recall(int rank) const noexcept {
    return recent_.find(rank);
  }
  [[nodiscard]] std::span<Target* const> dirty() const noexcept { return dirty_; }

  [[gnu::always_inline]] void soil(Target& target) {
    FARSIDE_ASSERT(worker_.lock.is_held());
    if (!target.is_unordered) [[unlikely]] {
      unordered_.push_back(&target);
      target.is_unordered = true;
    }
    if (target.dirty_index == Target::clean) {
      dirty_.push_back(&target);
      target.dirty_index = dirty_.size() - 1;
      attention_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  /// For a dirty one that has nothing in flight any more.
  [[gnu::always_inline]] void cleanse(Target& target) noexcept {
    FARSIDE_ASSERT(dirty_[target.dirty_index] == &target);
    dirty_.back()->dirty_index = target.dirty_index;
    dirty_[std::exchange(target.dirty_index, Target::clean)] = dirty_.back();
    dirty_.pop_back();
    attention_.fetch_sub(1, std::memory_order_release);
    target.run = 0;
    target.footprints.clear();
  }
  /// Visits only those that need it, or a loop over the ranks with this in it would be quadratic.
  void order_all() noexcept {
    for (Target* const each : unordered_) {
      each->order();
      each->is_unordered = false;
    }
    unordered_.clear();
  }
  /// Throws what went wrong on the way to `mark`, and notes if that leaves it clean.
  void conclude(Guard& guard, Target& target, const transport::Mark& mark, const char* call);

  /// Throws the error for what the stream to `rank` has reported, and leaves `guard` locked.
  [[noreturn, gnu::cold]] void fail_for(Guard& guard, const transport::Failure& failure, int rank,
                                        const char* call);

  /// Makes progress until `done()`, which it calls under the lock. False if the target is lost.
  /// Throws if the window is revoked. Either way it leaves `guard` locked.
  template <class Done> bool try_await(Guard& guard, Target& target, const char* call, Done done) {
    for (transport::Wait wait{engine(), worker_}; target.stream->failure() == nullptr;) {
      if (done()) {
        return true;
      }
      wait_once(guard, wait, target, call);
    }
    return false;
  }
  /// The same, but throws if it is lost.
  template <class Done> void await(Guard& guard, Target& target, const char* call, Done done) {
    if (!try_await(guard, target, call, done)) [[unlikely]] {
      conclude(guard, target, {}, call);
    }
  }
  void await(Guard& guard, Target& target, transport::Mark mark, Completion completion,
             const char* call);
  /// Gives the target its keys, for which it may have to ask. False if it is lost.
  bool fetch_keys(Guard& guard, Target& target, const char* call);
  /// Returns once `issued` includes every operation so far.
  void await_parked(Guard& guard, Target& target, const char* call) {
    if (target.has_parked()) [[unlikely]] {
      await(guard, target, call,
            [&target, last = target.parked] { return target.unparked >= last; });
    }
  }
  /// Sends what must leave before `mark` can be reached.
  static void set_off(transport::Stream& stream, const transport::Mark& mark,
                      Completion completion);
  /// Waits for its native operations, in a revoked window too. They cannot be called back, but
  /// they end, or the target is lost.
  void land_natives(Guard& guard, Target& target);

  // These take the lock.
  void land_natives();
  /// For a revoked window. Afterwards nothing touches the buffers of its operations.
  void cancel();
  /// Forgets all, for good.
  void close() noexcept;

private:
  /// A copy, since a request's callback may wait for it while another thread closes the window.
  struct Landing {
    transport::Stream* stream;
    std::uint64_t last;
    int rank;
  };

  void land(Guard& guard, Landing landing);
  Target* look_up(int rank) noexcept;
  Target& find_or_add(int rank, transport::Via via);
  void wait_once(Guard& guard, transport::Wait& wait, Target& target, const char* call);

  transport::Worker& worker_;
  team::RankCache<Target> recent_;
  const Segments& segments_;
  const team::Courier& courier_;
  Health& health_;
  std::atomic<std::uint32_t>& attention_;
  /// A second one is under the rank's complement.
  std::unordered_map<int, Target> targets_;
  std::vector<Target*> dirty_;
  std::vector<Target*> unordered_;
  bool cancelled_ = false;
};

} // namespace farside::detail
