#pragma once

#include "core/spin.hpp"
#include "team/roster.hpp"
#include "team/subject.hpp"
#include "transport/progress/wait.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace farside::team {

/// The kinds of letter. The grants of locks count up from the last.
enum class Tag : std::uint64_t {
  gather,
  node_gather,
  trade,
  barrier,
  post,
  complete,
  goodbye,
  probe,
  collective,
  split_barrier,
  loss,
  grant
};

class Parting;

/// Runs a part of a collective call that this rank owes the others, and in which every allocation
/// persists. If memory stays exhausted all the same, the rank leaves the job and throws
/// `out_of_memory`, so that the others get `peer_failed` instead of waiting for ever.
template <class Work> decltype(auto) or_resign(transport::Engine& engine, Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    engine.resign();
    throw Error{out_of_memory_error};
  }
}

/// Carries a subject's letters, on the default context and in order with its batches.
class Courier {
public:
  Courier(transport::Engine& engine, const Roster& roster, std::uint64_t group,
          const Subject& subject) noexcept
      : engine_{engine}, roster_{roster}, group_{group}, subject_{subject} {}

  [[nodiscard]] transport::Engine& engine() const noexcept { return engine_; }
  [[nodiscard]] const Roster& roster() const noexcept { return roster_; }
  [[nodiscard]] std::uint64_t group() const noexcept { return group_; }
  [[nodiscard]] transport::Wait wait() const noexcept { return {engine_, engine_.first_worker()}; }

  /// Before a wait for a change in shared memory: a neighbour's answer takes less time than one
  /// round of progress, which would then delay it. Returns the last `is_done()`.
  template <class IsDone> bool spin_briefly(IsDone& is_done) const {
    constexpr int first_looks = 24;
    int looks = roster_.node_ranks.size() > 1 && !engine_.is_crowded() ? first_looks : 0;
    for (; !is_done(); relax_cpu()) {
      if (looks-- == 0) {
        return false;
      }
    }
    return true;
  }

  /// The letter arrives even if the program never calls again. One to a lost rank is dropped.
  void send(int rank, Tag tag, ByteSpan letter = {}) const;
  /// Under the first worker's lock, from code that will poll again.
  transport::Stream& send_locked(int rank, Tag tag, ByteSpan letter) const;

  [[nodiscard]] bool has_letter(int rank, Tag tag) const;
  [[nodiscard]] std::optional<Bytes> try_receive(int rank, Tag tag) const;
  /// Nothing if the rank is lost. Throws the subject's interruption.
  /// For a stall report, `awaited` can say more than the rank.
  [[nodiscard]] std::optional<Bytes>
  receive(int rank, Tag tag, const char* call,
          const std::function<std::string()>& awaited = {}) const;

  /// What a collective call gets from a partner: its letter, or a rank that is lost.
  struct Arrival {
    Bytes letter;
    int lost = no_rank;
  };
  /// As `receive`, but it also ends if the call has failed at another rank.
  [[nodiscard]] Arrival meet(int rank, Tag tag, const char* call, Parting* parting = nullptr) const;
  /// A collective call has failed here. The first time, this tells the team's other ranks, some of
  /// which may wait for this one in that call or in the next.
  void report_loss(int lost) const;
  /// What another rank has so reported, or `no_rank`.
  [[nodiscard]] int reported_loss() const;

  /// Waits for what `rank` does in shared memory. False if it is lost.
  [[nodiscard]] bool await(int rank, const char* call, const std::function<bool()>& is_done,
                           const std::function<std::string()>& awaited = {}) const;

  /// Has `rank` watched, or with `any_rank` all, and returns one that is lost.
  [[nodiscard]] int find_lost(int rank) const;
  /// One round of progress, for a call that programs spin on.
  void poll() const;
  [[nodiscard]] std::string describe(const char* call) const {
    return subject_.describe(call, roster_.rank);
  }
  /// Whether `wait` must end for `trouble`. Throws the subject's interruption, if that ends it.
  /// It also attends, or has `parting` check.
  bool gives_up(transport::Wait& wait, bool trouble, Parting* parting = nullptr) const;
  /// For each round of a wait for another rank's program, so that a rank that has returned early
  /// can find that nobody is at work any more. See standstill.hpp.
  void attend(const transport::Wait& wait) const;

private:
  transport::Engine& engine_;
  const Roster& roster_;
  std::uint64_t group_;
  const Subject& subject_;
};

/// Under the first worker's lock, from code that will poll again.
transport::Stream& post_letter(transport::Engine& engine, transport::Peer& peer,
                               std::uint64_t group, std::uint64_t tag, ByteSpan letter,
                               std::uint8_t flags = 0);

/// Returns once what `stream` has sent will arrive without the program's further help.
void see_off(transport::Engine& engine, transport::Worker& worker, transport::Stream& stream,
             std::unique_lock<BiasedLock> lock);

/// "1, 2 and 5 more".
std::string list_ranks(std::span<const int> ranks);

} // namespace farside::team
