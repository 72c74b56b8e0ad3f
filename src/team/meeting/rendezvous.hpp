#pragma once

#include "bootstrap/bootstrap.hpp"
#include "core/bytes.hpp"

#include <new>
#include <optional>
#include <vector>

namespace farside::team {

/// The exchanges that make one team, over a bootstrap. Each begins with a vote that needs no
/// memory, and so does the end. A rank that runs out of memory anywhere therefore has one thing to
/// do: it votes so, which is what the others will do next too, wherever they are.
class Rendezvous {
public:
  explicit Rendezvous(bootstrap::Bootstrap& bootstrap) noexcept : bootstrap_{bootstrap} {}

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
    vote(starves, 0, 0);
    if (failure) {
      throw Error{*failure};
    }
  }

  /// Every rank's record. Only from within `run`.
  std::vector<Bytes> allgather(ByteSpan mine);

private:
  struct Outcome {
    std::size_t most_needed;
    std::size_t least_room;
  };
  /// Throws once any rank has starved, and then exchanges nothing more.
  Outcome vote(bool starves, std::size_t needed, std::size_t room);

  bootstrap::Bootstrap& bootstrap_;
  int starved_ = no_rank;
};

} // namespace farside::team
