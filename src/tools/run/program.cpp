#include "tools/run/program.hpp"

#include "core/os/descriptor.hpp"
#include "core/text.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace farside::run {
namespace {

namespace fs = std::filesystem;

bool can_run(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

fs::path locate(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (!can_run(name)) {
      fail(ErrorCode::invalid_argument, name, " is not an executable file");
    }
    return name;
  }
  // Like mpirun, this also looks in the current folder.
  const char* const path = std::getenv("PATH");
  std::istringstream folders{text(path != nullptr ? path : "/usr/bin:/bin", ":.")};
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path file = fs::path{folder.empty() ? "." : folder} / name; can_run(file)) {
      return file;
    }
  }
  fail(ErrorCode::invalid_argument, "there is no program ", name,
       " in PATH or in the current folder");
}

template <class T> bool read_at(std::ifstream& file, std::uint64_t offset, T& value) {
  return file.seekg(static_cast<std::streamoff>(offset))
      .read(reinterpret_cast<char*>(&value), sizeof value)
      .good();
}

/// The loader that an ELF file asks for, which is empty for a static one. None for other files.
std::optional<std::string> loader_of(const fs::path& path) {
  std::ifstream file{path, std::ios::binary};
  ElfW(Ehdr) header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_phentsize != sizeof(ElfW(Phdr))) {
    return std::nullopt;
  }
  std::string loader;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    if (ElfW(Phdr) segment{}; read_at(file, header.e_phoff + i * sizeof segment, segment) &&
                              segment.p_type == PT_INTERP) {
      std::getline(file.seekg(static_cast<std::streamoff>(segment.p_offset)), loader, '\0');
    }
  }
  return loader;
}

/// What `loader --list file` prints. That maps the libraries, but runs none of their code.
std::string listing(std::string loader, std::string file) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail(ErrorCode::system, "cannot create a pipe: ", errno_text(errno));
  }
  const Descriptor output{ends[0]};
  pid_t child = 0;
  {
    const Descriptor input{ends[1]};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, input.get(), STDERR_FILENO);
    std::string option = "--list";
    const std::array<char*, 4> arguments{loader.data(), option.data(), file.data(), nullptr};
    const int error =
        posix_spawn(&child, loader.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      fail(ErrorCode::system, "cannot run ", file, "'s loader, ", loader, ": ", errno_text(error));
    }
  }
  std::string lines;
  std::array<char, 4096> chunk{};
  for (ssize_t got = 0; (got = read(output.get(), chunk.data(), chunk.size())) > 0;) {
    lines.append(chunk.data(), static_cast<std::size_t>(got));
  }
  waitpid(child, nullptr, 0);
  return lines;
}

} // namespace

Program inspect(const std::string& name) {
  Program program{.file = locate(name)};
  struct stat status {};
  program.is_privileged = stat(program.file.c_str(), &status) == 0 &&
                          (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                           ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()));

  const std::optional<std::string> loader = loader_of(program.file);
  program.is_static = loader && loader->empty();
  if (loader && !loader->empty()) {
    // Lines read "\tNAME => FILE (ADDRESS)". The real path is what $ORIGIN stands for.
    std::istringstream lines{listing(*loader, fs::canonical(program.file))};
    for (std::string line; std::getline(lines, line);) {
      const std::size_t arrow = line.find(" => ");
      const std::size_t address = line.rfind(" (0x");
      if (arrow != std::string::npos && address != std::string::npos && address > arrow + 4) {
        program.libraries.emplace_back(line.substr(arrow + 4, address - arrow - 4));
      }
    }
  }
  return program;
}

} // namespace farside::run
