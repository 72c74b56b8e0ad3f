#pragma once

// The simulator's bootstrap. Its exchanges take no time, and the last rank to arrive carries them
// out.

#include "heap.hpp"
#include "scheduler.hpp"

#include "bootstrap/bootstrap.hpp"
#include "core/bytes.hpp"

#include <algorithm>

namespace farside::simulation {

class Launcher {
public:
  class Member;

  /// What one rank has asked of MPI.
  struct Use {
    std::int64_t collectives = 0;
    std::int64_t bytes_received = 0;
  };

  Launcher(Scheduler& scheduler, std::vector<int> nodes)
      : scheduler_{scheduler}, nodes_{std::move(nodes)}, seats_(nodes_.size()) {}

  [[nodiscard]] const Use& use(int rank) const {
    return seats_.at(static_cast<std::size_t>(rank)).use;
  }

private:
  struct Seat {
    Fiber* fiber = nullptr;
    ByteSpan out;
    std::span<std::byte> in;
    std::span<const int> partners;
    Use use;
  };

  template <class Exchange>
  void meet(ByteSpan out, std::span<std::byte> in, std::span<const int> partners,
            Exchange exchange) {
    Seat& own = seats_[static_cast<std::size_t>(scheduler_.rank())];
    own = {&scheduler_.fiber(),
           out,
           in,
           partners,
           {own.use.collectives + 1, own.use.bytes_received + std::ssize(in)}};
    if (++arrived_ == seats_.size()) {
      const Charge nobodys;
      exchange(seats_);
      arrived_ = 0;
      ++meetings_;
      for (const Seat& seat : seats_) {
        if (&seat != &own) {
          scheduler_.wake(*seat.fiber);
        }
      }
      return;
    }
    for (const std::uint64_t before = meetings_; meetings_ == before;) {
      scheduler_.doze(never);
    }
  }

  Scheduler& scheduler_;
  std::vector<int> nodes_;
  std::vector<Seat> seats_;
  std::size_t arrived_ = 0;
  std::uint64_t meetings_ = 0;
};

/// For the rank whose fiber calls. Each node is a machine.
class Launcher::Member final : public bootstrap::Bootstrap {
public:
  explicit Member(Launcher& launcher) noexcept
      : launcher_{launcher}, rank_{launcher.scheduler_.rank()} {}

  [[nodiscard]] bootstrap::Place place() const override {
    return {rank_, static_cast<int>(launcher_.seats_.size())};
  }
  [[nodiscard]] bootstrap::Host host() const override {
    const auto name =
        static_cast<std::uint64_t>(launcher_.nodes_[static_cast<std::size_t>(rank_)]) + 1;
    return {name, name, {}};
  }

  Numbers largest(Numbers mine) override {
    const std::span bytes = std::as_writable_bytes(std::span{mine});
    launcher_.meet(bytes, bytes, {}, [](std::span<Seat> seats) {
      auto all = ByteReader{seats.front().out}.value<Numbers>();
      for (const Seat& seat : seats) {
        std::ranges::transform(all, ByteReader{seat.out}.value<Numbers>(), all.begin(),
                               std::ranges::max);
      }
      hand_out(seats, std::as_bytes(std::span{all}));
    });
    return mine;
  }

  void gather(std::span<std::byte> slots) override {
    const std::size_t slot = slots.size() / launcher_.seats_.size();
    launcher_.meet(slots.subspan(static_cast<std::size_t>(rank_) * slot, slot), slots, {},
                   [](std::span<Seat> seats) {
                     Bytes all;
                     for (const Seat& seat : seats) {
                       all.insert(all.end(), seat.out.begin(), seat.out.end());
                     }
                     hand_out(seats, all);
                   });
  }

  void broadcast(std::span<std::byte> data, int root) override {
    launcher_.meet(data, data, {}, [root](std::span<Seat> seats) {
      hand_out(seats, copy_bytes(seats[static_cast<std::size_t>(root)].out));
    });
  }

  void trade(std::span<const int> partners, ByteSpan mine, std::span<std::byte> theirs) override {
    launcher_.meet(mine, theirs, partners, [](std::span<Seat> seats) {
      for (int rank = 0; const Seat& seat : seats) {
        auto place = seat.in.begin();
        for (const int partner : seat.partners) {
          const Seat& other = seats[static_cast<std::size_t>(partner)];
          if (std::ranges::count(other.partners, rank) != 1 ||
              other.out.size() != seat.out.size()) {
            condemn(text("ranks ", rank, " and ", partner, " disagree on a trade"));
          }
          place = std::ranges::copy(other.out, place).out;
        }
        ++rank;
      }
    });
  }

private:
  static void hand_out(std::span<Seat> seats, ByteSpan result) {
    for (const Seat& seat : seats) {
      if (seat.in.size() != result.size()) {
        condemn("ranks disagree on an exchange of the bootstrap");
      }
      std::ranges::copy(result, seat.in.begin());
    }
  }

  Launcher& launcher_;
  int rank_;
};

} // namespace farside::simulation
