#include "transport/ofi/socket_set.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace farside::transport::ofi {
namespace {

std::vector<int> epoll_sets() {
  namespace fs = std::filesystem;
  std::vector<int> found;
  std::error_code error;
  for (fs::directory_iterator entry{"/proc/self/fd", error};
       !error && entry != fs::directory_iterator{}; entry.increment(error)) {
    if (std::error_code gone; fs::read_symlink(entry->path(), gone) == "anon_inode:[eventpoll]") {
      found.push_back(std::stoi(entry->path().filename()));
    }
  }
  return found;
}

bool is_empty(int set) {
  std::ifstream info{"/proc/self/fdinfo/" + std::to_string(set)};
  std::string lines;
  return std::getline(info, lines, '\0') && lines.find("tfd:") == std::string::npos;
}

} // namespace

SocketSetFinder::SocketSetFinder() : before_{epoll_sets()} {}

int SocketSetFinder::find() const {
  std::vector<int> sets = epoll_sets();
  std::erase_if(
      sets, [this](int set) { return std::ranges::count(before_, set) != 0 || !is_empty(set); });
  return sets.size() == 1 ? sets.front() : -1;
}

} // namespace farside::transport::ofi
