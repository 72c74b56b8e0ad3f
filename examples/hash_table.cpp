// A distributed hash table of strings. Each key has an owner, and remote functions insert and find
// it there, many to a message.

#include <farside/farside.hpp>

#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

class HashTable {
public:
  /// Collective. The window needs no memory: the functions work on this rank's map.
  explicit HashTable(const farside::Team& team)
      : ranks_{static_cast<std::size_t>(team.size())}, window_{farside::Window<char>::allocate(
                                                           team, 0,
                                                           {.functions = true, .state = &mine_})} {}

  /// Does not wait. Any rank finds it after the next `fence`.
  void insert(std::string_view key, double value) {
    window_.call(
        owner(key),
        [](Site& site, std::string_view its_key, double its_value) {
          site.state<Map>().insert_or_assign(std::string{its_key}, its_value);
        },
        key, value);
  }

  /// `found` is set once the request is complete.
  [[nodiscard]] farside::Request find(std::string_view key, std::optional<double>& found) const {
    return window_.call_async(
        found, owner(key),
        [](Site& site, std::string_view its_key) {
          const Map& map = site.state<Map>();
          const auto entry = map.find(its_key);
          return entry != map.end() ? std::optional{entry->second} : std::nullopt;
        },
        key);
  }

  void fence() const { window_.fence(); }

private:
  using Map = std::map<std::string, double, std::less<>>;
  using Site = farside::Site<char>;

  [[nodiscard]] int owner(std::string_view key) const {
    return static_cast<int>(std::hash<std::string_view>{}(key) % ranks_);
  }

  std::size_t ranks_;
  Map mine_; // before the window, which waits for the functions when it is freed
  farside::Window<char> window_;
};

int main(int argc, char** argv) {
  constexpr int keys_per_rank = 100;
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  HashTable table{world};

  const auto key_of = [](int rank, int i) {
    return std::to_string(rank) + "/" + std::to_string(i);
  };
  for (int i = 0; i < keys_per_rank; ++i) {
    table.insert(key_of(world.rank(), i), 0.5 * i);
  }
  table.fence();

  world.agree("looking up a neighbour's keys", [&] {
    // Ask for all, and one that nobody has inserted, before waiting for any.
    std::vector<std::optional<double>> found(keys_per_rank + 1);
    std::vector<farside::Request> requests;
    requests.reserve(found.size());
    for (std::optional<double>& each : found) {
      const int i = static_cast<int>(requests.size());
      requests.push_back(table.find(key_of((world.rank() + 1) % world.size(), i), each));
    }
    farside::wait_all(requests);
    for (int i = 0; const std::optional<double>& each : found) {
      if (each != (i < keys_per_rank ? std::optional{0.5 * i} : std::nullopt)) {
        throw std::runtime_error{"key " + std::to_string(i) + " has the wrong value"};
      }
      ++i;
    }
  });
  if (world.rank() == 0) {
    std::printf("hash_table: ok keys=%d\n", keys_per_rank * world.size());
  }
}
