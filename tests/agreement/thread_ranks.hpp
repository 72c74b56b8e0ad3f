#pragma once

// Ranks that are threads of one process, with a bootstrap of their own and no MPI.

#include "team/meeting/rendezvous.hpp"

#include <algorithm>
#include <array>
#include <barrier>
#include <thread>

namespace farside::test {

inline constexpr int ranks = 4;

struct Table {
  std::barrier<> all{ranks};
  std::array<Bytes, ranks> laid_out;
};

class ThreadBootstrap final : public bootstrap::Bootstrap {
public:
  ThreadBootstrap(Table& table, int rank) noexcept : table_{table}, rank_{rank} {}

  [[nodiscard]] bootstrap::Place place() const override { return {rank_, ranks}; }

  Numbers largest(Numbers mine) override {
    std::array<Numbers, ranks> all{};
    all.at(static_cast<std::size_t>(rank_)) = mine;
    gather(std::as_writable_bytes(std::span{all}));
    for (const Numbers& theirs : all) {
      std::ranges::transform(mine, theirs, mine.begin(), std::ranges::max);
    }
    return mine;
  }

  void gather(std::span<std::byte> slots) override {
    const auto own = static_cast<std::size_t>(rank_);
    const std::size_t slot = slots.size() / ranks;
    table_.laid_out.at(own) = copy_bytes(slots.subspan(own * slot, slot));
    table_.all.arrive_and_wait();
    auto out = slots.begin();
    for (const Bytes& theirs : table_.laid_out) {
      out = std::copy(theirs.begin(), theirs.end(), out);
    }
    table_.all.arrive_and_wait();
  }

  void broadcast(std::span<std::byte> data, int root) override {
    trade(std::array{root}, copy_bytes(data), data);
  }

  void trade(std::span<const int> partners, ByteSpan mine, std::span<std::byte> theirs) override {
    table_.laid_out.at(static_cast<std::size_t>(rank_)) = copy_bytes(mine);
    table_.all.arrive_and_wait();
    for (auto out = theirs.begin(); const int partner : partners) {
      out = std::ranges::copy(table_.laid_out.at(static_cast<std::size_t>(partner)), out).out;
    }
    table_.all.arrive_and_wait();
  }

private:
  Table& table_;
  int rank_;
};

template <class Program> void on_every_rank(Program program) {
  Table table;
  std::array<std::jthread, ranks> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads.at(static_cast<std::size_t>(rank)) = std::jthread{[&, rank] {
      ThreadBootstrap bootstrap{table, rank};
      team::Rendezvous rendezvous{bootstrap};
      program(bootstrap, rendezvous);
    }};
  }
}

} // namespace farside::test
