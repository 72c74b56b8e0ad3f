#pragma once

// Every collective starts with the same exchange, whatever its arguments, so ranks that disagree
// get an error and not a hang. Small data rides along, and then that is all there is to do.

#include "team/agreement.hpp"
#include "team/collectives/relay.hpp"

#include <farside/element.hpp>

namespace farside::team {

/// The most that the ranks' riders come to.
inline constexpr std::size_t longest_rider = std::size_t{8} << 10;

/// What all ranks must say alike.
struct Signature {
  enum class Kind : std::uint16_t {
    allreduce,
    reduce,
    scan,
    exclusive_scan,
    broadcast,
    alltoall,
    alltoallv,
    counts, ///< of an alltoallv
    poll,
    allgatherv,
    veto,
    allocate, ///< on a heap
    reallocate,
    deallocate,
  };

  Kind kind;
  ElementType type = ElementType::uint8;
  Op op = Op::no_op;
  std::int32_t root = no_rank;
  std::uint64_t bytes = 0;
  std::uint64_t rest = 0; ///< a digest of any further arguments

  [[nodiscard]] const char* name() const noexcept;
  friend bool operator==(const Signature&, const Signature&) = default;
};

/// One rank's say, and afterwards that of all.
struct Ballot {
  /// Those of allreduce and reduce are combined, and all others joined. Nothing if any has none.
  std::optional<ByteSpan> rider = std::nullopt;
  std::uint64_t sum = 0;
};

class Consensus {
public:
  Consensus(Relay& relay, const Signature& signature)
      : relay_{relay}, signature_{signature}, agreement_{signature.name(), relay.roster().rank} {}

  /// For the checks and allocations that a collective needs. Never throws.
  template <class Work>
  void attempt(Work&& work, std::string_view step = "checking the arguments") noexcept {
    agreement_.attempt(step, work);
  }
  void insist_on(std::uint64_t rest) noexcept { signature_.rest = rest; }

  /// Throws the same on every rank if one has failed or they differ. The rider lasts as this does.
  Ballot reach(const Ballot& mine, const char* call = nullptr);

private:
  /// False if some rank's letter is too long for it, which all then know.
  bool meet_at(Board& board);
  void meet_by_letters();
  /// Adds what later ranks say to `known_`.
  void merge(ByteSpan theirs);

  Relay& relay_;
  Signature signature_;
  Agreement agreement_;
  Bytes known_;
};

/// Collective.
bool holds_anywhere(Relay& relay, bool holds, const char* call);

} // namespace farside::team
