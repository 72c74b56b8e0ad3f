// A distributed hash table without locks. Each bucket heads a chain of nodes, and each node stays
// on the rank that inserted it.

#include <farside/farside.hpp>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <stdexcept>

class HashTable {
public:
  /// Collective. Each rank can insert `capacity` entries.
  HashTable(const farside::Team& team, std::size_t capacity)
      : ranks_{static_cast<std::uint64_t>(team.size())}, heap_{team,
                                                               buckets_per_rank * sizeof(Link) +
                                                                   capacity * sizeof(Node)},
        buckets_{heap_.allocate_symmetric<Link>(buckets_per_rank)} {}

  void insert(std::uint64_t key, double value) {
    const Link link = heap_.allocate<Node>();
    Node& node = *link.mapped(heap_);
    node = {.key = key, .value = value, .next = nullptr};
    // Nobody sees the node before the swap succeeds, so plain stores will do until then.
    for (Link head; (head = heap_.compare_swap(node.next, link, bucket(key))) != node.next;) {
      node.next = head;
    }
  }

  [[nodiscard]] std::optional<double> find(std::uint64_t key) const {
    for (Link link = heap_.load(bucket(key)); link;) {
      const Node node = heap_.get(link);
      if (node.key == key) {
        return node.value;
      }
      link = node.next;
    }
    return std::nullopt;
  }

private:
  struct Node;
  using Link = farside::GlobalPtr<Node>;
  struct Node {
    std::uint64_t key;
    double value;
    Link next;
  };
  static constexpr std::size_t buckets_per_rank = 61;

  [[nodiscard]] farside::GlobalPtr<Link> bucket(std::uint64_t key) const {
    return buckets_.at(static_cast<int>(key % ranks_)) + key / ranks_ % buckets_per_rank;
  }

  std::uint64_t ranks_;
  farside::Heap heap_;
  farside::GlobalPtr<Link> buckets_;
};

int main(int argc, char** argv) {
  constexpr int keys_per_rank = 100;
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  HashTable table{world, keys_per_rank};

  const auto key_of = [](int rank, int i) { return std::uint64_t(rank) * 1000 + unsigned(i); };
  for (int i = 0; i < keys_per_rank; ++i) {
    table.insert(key_of(world.rank(), i), 0.5 * i);
  }
  world.barrier();

  world.agree("looking up a neighbour's keys", [&] {
    const int neighbour = (world.rank() + 1) % world.size();
    for (int i = 0; i < keys_per_rank; ++i) {
      if (table.find(key_of(neighbour, i)) != 0.5 * i) {
        throw std::runtime_error{"a key is lost"};
      }
    }
    if (table.find(key_of(neighbour, keys_per_rank))) {
      throw std::runtime_error{"found a key that nobody inserted"};
    }
  });
  if (world.rank() == 0) {
    std::printf("hash_table: ok keys=%d\n", keys_per_rank * world.size());
  }
}
