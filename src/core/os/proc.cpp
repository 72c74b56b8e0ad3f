#include "core/os/proc.hpp"

#include "core/os/descriptor.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>

namespace farside {

std::string read_text(const std::string& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string content;
  std::array<char, 4096> block;
  while (file) {
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got <= 0) {
      break;
    }
    content.append(block.data(), static_cast<std::size_t>(got));
  }
  return content;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find(separator), text.size());
    if (length > 0) {
      pieces.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

std::optional<std::uint64_t> leading_number(std::string_view text) noexcept {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

Life life_of(std::int32_t pid) noexcept {
  // Positions in proc(5)'s stat, counted from the end of the command's name, which may hold spaces.
  constexpr std::size_t state = 0;
  constexpr std::size_t flags = 6;
  constexpr std::size_t threads = 17;
  constexpr std::uint64_t exiting_flag = 4; // the kernel's PF_EXITING

  // Without the heap, since waits that cannot fail ask this.
  std::array<char, 512> buffer{};
  (void)std::snprintf(buffer.data(), buffer.size(), "/proc/%d/stat", pid);
  const Descriptor file{::open(buffer.data(), O_RDONLY | O_CLOEXEC)};
  const ssize_t got = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  std::string_view rest{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))};
  rest.remove_prefix(std::min(rest.rfind(')') + 2, rest.size()));
  std::array<std::string_view, threads + 1> fields;
  for (std::string_view& field : fields) {
    field = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  }
  if (fields[threads].empty()) {
    return ::kill(pid, 0) != 0 && errno == ESRCH ? Life::ended : Life::running;
  }
  if (fields[state] == "X" || (fields[state] == "Z" && fields[threads] == "1")) {
    return Life::ended;
  }
  const bool exiting = (leading_number(fields[flags]).value_or(0) & exiting_flag) != 0;
  return exiting ? Life::ending : Life::running;
}

} // namespace farside
