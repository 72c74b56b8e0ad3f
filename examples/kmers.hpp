#pragma once

// Counting the k-mers of DNA reads, with one remote function for each.

#include <farside/farside.hpp>

#include <cstdint>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

namespace kmers {

inline constexpr std::size_t k = 21;
inline constexpr std::size_t read_length = 150;
using Kmer = std::uint64_t; ///< two bits for each base
using Bases = std::vector<std::uint8_t>;

/// A rank's reads, one after another, from random places of a genome that all ranks share.
inline Bases make_reads(int rank, std::size_t reads, std::size_t genome_length) {
  std::mt19937_64 random; // NOLINT(cert-*): the same genome everywhere
  Bases genome(genome_length + read_length);
  for (std::uint8_t& base : genome) {
    base = static_cast<std::uint8_t>(random() % 4);
  }
  random.seed(static_cast<std::uint64_t>(rank));
  Bases bases;
  while (bases.size() < reads * read_length) {
    const auto read = std::span{genome}.subspan(random() % genome_length, read_length);
    bases.insert(bases.end(), read.begin(), read.end());
  }
  return bases;
}

template <class Visit> void for_each_kmer(const Bases& bases, Visit visit) {
  for (std::size_t read = 0; read < bases.size(); read += read_length) {
    Kmer kmer = 0;
    for (std::size_t i = 0; i < read_length; ++i) {
      kmer = (kmer << 2 | bases[read + i]) & ((Kmer{1} << 2 * k) - 1);
      if (i + 1 >= k) {
        visit(kmer);
      }
    }
  }
}

inline std::uint64_t hash(Kmer kmer) { return (kmer ^ kmer >> 21) * 0x9e3779b97f4a7c15; }
inline int owner(Kmer kmer, int ranks) {
  return static_cast<int>((hash(kmer) >> 32) * static_cast<unsigned>(ranks) >> 32);
}

struct Slot {
  Kmer kmer;
  std::uint64_t count; ///< 0 while it is free
};

/// Its own or a free one, in a table whose size is a power of two.
inline Slot& slot_of(Kmer kmer, std::span<Slot> table) {
  for (std::size_t probe = 0; probe < table.size(); ++probe) {
    Slot& slot = table[((hash(kmer) >> 16) + probe) & (table.size() - 1)];
    if (slot.count == 0 || slot.kmer == kmer) {
      return slot;
    }
  }
  throw std::length_error{"the table of k-mers is full"};
}

inline void add(Kmer kmer, std::span<Slot> table) {
  Slot& slot = slot_of(kmer, table);
  slot = {kmer, slot.count + 1};
}

/// Collective. `table` needs WindowOptions::functions.
inline void count(const Bases& reads, const farside::Window<Slot>& table) {
  const int ranks = table.team().size();
  for_each_kmer(reads, [&](Kmer kmer) {
    table.call(
        owner(kmer, ranks), [](farside::Site<Slot>& site, Kmer it) { add(it, site.local()); },
        kmer);
  });
  table.fence();
}

} // namespace kmers
