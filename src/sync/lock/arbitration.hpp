#pragma once

#include "sync/lock/arbiter.hpp"
#include "sync/lock/node_locks.hpp"
#include "window/access/port.hpp"

namespace farside::sync {

/// A rank's dealings with the arbiter. Between nodes those are questions to rank 0. Within one
/// node there may be nobody to answer, so the ranks' own `holds_all` flags serve instead.
class Arbitration {
public:
  Arbitration(const detail::Segments& segments, const team::Courier& courier,
              const NodeLocks& node_locks, detail::Port& port) noexcept
      : segments_{segments}, courier_{courier}, node_locks_{node_locks}, port_{port} {}

  /// Waits until no lock-all is held, and returns the permit for the node of `rank`.
  Generation await_permit(int rank) const;
  /// Between the two, lock-alls hold back for a moment.
  void note_waiting_writer(bool waits) const;

  /// Makes the caller a holder, once the permits that the rulings name are withdrawn. It must call
  /// `release_all` even if this throws. One thread of a rank at a time.
  Ruling claim_all() const;
  Ruling permits_taken(const Ruling& last) const;
  void release_all() const;
  /// Returns a rank of `node` that is locked exclusively, or `no_rank`.
  [[nodiscard]] int withdraw_permit(int node, Generation generation) const;

private:
  [[nodiscard]] bool is_local() const noexcept { return !courier_.roster().spans_nodes(); }
  [[nodiscard]] std::atomic<bool>& holds_all(int rank) const noexcept {
    return segments_.find(rank)->control->holds_all;
  }
  Ruling ask(const detail::Query& query, const char* call) const;
  std::optional<Bytes> ask_if_alive(int rank, const detail::Query& query, const char* call) const;
  Ruling ask_permit(int node) const;
  /// After the arbiter's death: asks every rank that is left.
  Ruling ask_survivors() const;
  /// Asks again until it is granted, and less often the longer that takes.
  template <class Ask> Ruling insist(const char* call, Ask ask) const;

  const detail::Segments& segments_;
  const team::Courier& courier_;
  const NodeLocks& node_locks_;
  detail::Port& port_;
};

} // namespace farside::sync
