#include "transport/directory/overlay.hpp"

#include <algorithm>
#include <bit>

namespace farside::transport {

std::vector<int> links_of(int rank, int size) {
  std::vector<int> links;
  for (int distance = 1; distance < size; distance *= 2) {
    links.push_back((rank + distance) % size);
    links.push_back((rank + size - distance) % size);
  }
  std::ranges::sort(links);
  links.erase(std::unique(links.begin(), links.end()), links.end());
  return links;
}

int links_between(int one, int other, int size) noexcept {
  const int ahead = (other + size - one) % size;
  const auto distance = static_cast<unsigned>(std::min(ahead, size - ahead));
  // The fewest powers of two that make it up, each added or subtracted.
  return std::popcount(distance ^ (3 * distance));
}

const Overlay::Link* Overlay::link_to(int other) const noexcept {
  const auto found = std::ranges::find(links, other, &Link::rank);
  return found != links.end() ? &*found : nullptr;
}

// The next rank alone would do: among live ranks that can reach each other, one has a dead next
// unless all live. The two far ones stand in while a rank's predecessor is stopped.
std::vector<int> Overlay::wards() const {
  const auto longest = static_cast<int>(std::bit_floor(static_cast<unsigned>(size() - 1)));
  return {(rank + 1) % size(), (rank + (longest + 1) / 2) % size(), (rank + longest) % size()};
}

} // namespace farside::transport
