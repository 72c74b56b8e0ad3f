// Runs the count of kmers.hpp, and checks it against one by a single rank.

#include "kmers.hpp"

#include <cstdio>
#include <map>

int main(int argc, char** argv) {
  constexpr std::size_t reads = 200;
  constexpr std::size_t genome_length = 10'000;
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const auto table = farside::Window<kmers::Slot>::allocate(world, 1 << 15, {.functions = true});
  kmers::count(kmers::make_reads(world.rank(), reads, genome_length), table);

  std::map<kmers::Kmer, std::uint64_t> expected;
  world.agree("checking the counts", [&] {
    for (int rank = 0; rank < world.size(); ++rank) {
      kmers::for_each_kmer(kmers::make_reads(rank, reads, genome_length), [&](kmers::Kmer kmer) {
        if (kmers::owner(kmer, world.size()) == world.rank()) {
          ++expected[kmer];
        }
      });
    }
    std::map<kmers::Kmer, std::uint64_t> counted;
    for (const kmers::Slot& slot : table.local()) {
      if (slot.count != 0) {
        counted[slot.kmer] = slot.count;
      }
    }
    if (counted != expected) {
      throw std::runtime_error{"a k-mer has the wrong count"};
    }
  });
  const std::size_t distinct = world.reduce(farside::sum, expected.size(), 0);
  if (world.rank() == 0) {
    std::printf("kmers: ok distinct=%zu\n", distinct);
  }
}
