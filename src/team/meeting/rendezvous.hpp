#pragma once

#include "bootstrap/bootstrap.hpp"
#include "core/bytes.hpp"
#include "team/exchanges.hpp"

#include <array>
#include <new>
#include <optional>
#include <vector>

namespace farside::team {

/// The exchanges that make one team, over a bootstrap. Each begins with a vote that needs no
/// memory, and so does the end. A rank that runs out of memory anywhere therefore has one thing to
/// do: it votes so, which is what the others will do next too, wherever they are.
class Rendezvous {
public:
  using Numbers = std::array<std::int64_t, 3>;

  explicit Rendezvous(bootstrap::Bootstrap& bootstrap) noexcept : bootstrap_{bootstrap} {}

  [[nodiscard]] const bootstrap::Bootstrap& bootstrap() const noexcept { return bootstrap_; }
  [[nodiscard]] bootstrap::Place place() const { return bootstrap_.place(); }

  /// Collective. Runs `work`, whose Errors are agreed ones. If it meets std::bad_alloc on any
  /// rank, every rank throws `out_of_memory`.
  template <class Work> void run(Work&& work) {
    std::optional<Error> failure;
    bool starves = false;
    try {
      work();
    } catch (const Error& error) {
      failure = error;
    } catch (const std::bad_alloc&) {
      starves = true;
    }
    vote({.starves = starves});
    if (failure) {
      throw Error{*failure};
    }
  }

  // Only from within `run`. See exchanges.hpp.

  /// For each position, the largest number that any rank gives.
  Numbers largest(const Numbers& mine) { return vote({.numbers = mine}).largest; }
  /// Every rank's record, all of one size, side by side.
  Bytes gather(ByteSpan mine);
  std::vector<Bytes> allgather(ByteSpan mine);
  std::vector<Bytes> trade(std::span<const int> partners, ByteSpan mine);
  Bytes auction(std::int64_t bid, ByteSpan mine);
  [[nodiscard]] Auction as_auction() {
    return [this](std::int64_t bid, ByteSpan mine) { return auction(bid, mine); };
  }

private:
  struct Vote {
    bool starves = false;
    std::size_t needed = 0;
    std::size_t room = 0;
    Numbers numbers = {};
  };
  struct Outcome {
    std::size_t most_needed;
    std::size_t least_room;
    Numbers largest;
  };
  /// Throws once any rank has starved, and then exchanges nothing more.
  Outcome vote(const Vote& mine);
  /// Makes `count` slots, each for the longest record of any rank.
  Outcome make_slots(Bytes& slots, std::size_t count, Vote mine);

  bootstrap::Bootstrap& bootstrap_;
  int starved_ = no_rank;
};

} // namespace farside::team
