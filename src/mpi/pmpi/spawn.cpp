// Spawned children run on farside too. MPI has no portable way to give them variables, and Open
// MPI's info key holds only 255 characters, so each starts through env(1).

#include "mpi/failure.hpp"
#include "mpi/inheritance.hpp"
#include "mpi/pmpi/export.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <unistd.h>

namespace farside::mpi {
namespace {

namespace fs = std::filesystem;

std::string environment_value(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string info_value(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int found = 0;
  if (info != MPI_INFO_NULL) {
    PMPI_Info_get(info, key, MPI_MAX_INFO_VAL, value.data(), &found);
  }
  return value.data();
}

/// Where the launcher would find `command`. Empty if this host has no such program.
fs::path find_program(const std::string& command, MPI_Info info) {
  const bool searches = command.find('/') == std::string::npos;
  std::istringstream folders{
      searches ? text(info_value(info, "path"), ":", environment_value("PATH"), ":.") : "."};
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::error_code error;
    fs::path file = fs::current_path(error) / info_value(info, "wdir") / folder / command;
    if (!folder.empty() && fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return {};
}

/// What loads this library into a child, even if the parent was linked with it.
std::vector<std::string> loader_variables() {
  Dl_info mine{};
  dladdr(reinterpret_cast<void*>(loader_variables), &mine);
  const fs::path library = fs::absolute(mine.dli_fname);
  const bool has_space = library.string().find(' ') != std::string::npos; // which splits LD_PRELOAD
  std::string preloads = environment_value("LD_PRELOAD");
  if (preloads.find(library.filename()) == std::string::npos) {
    preloads += text(preloads.empty() ? "" : ":", (has_space ? library.filename() : library));
  }
  std::vector variables{text("LD_PRELOAD=", preloads)};
  if (const std::string search = environment_value("LD_LIBRARY_PATH");
      has_space || preloads.starts_with(library.filename().string())) {
    variables.push_back(
        text("LD_LIBRARY_PATH=", library.parent_path(), search.empty() ? "" : ":", search));
  }
  return variables;
}

/// The words of one child's command line. A program that is not found here is left for the host to
/// find or to refuse.
std::vector<std::string> command_line(const char* command, char** arguments, MPI_Info info) {
  std::vector<std::string> words{command};
  if (const fs::path program = find_program(command, info); !program.empty()) {
    words = inherited_variables();
    const std::vector<std::string> loader = loader_variables();
    words.insert(words.end(), loader.begin(), loader.end());
    // What the program itself sets for the child holds.
    std::erase_if(words,
                  [chosen = text("\n", info_value(info, "env"))](const std::string& variable) {
                    return chosen.find(text("\n", variable.substr(0, variable.find('=') + 1))) !=
                           std::string::npos;
                  });
    words.insert(words.begin(), "/usr/bin/env");
    if (program.string().find('=') != std::string::npos) { // which env would take for a variable
      words.insert(words.end(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
    }
    words.push_back(program);
  }
  for (; arguments != MPI_ARGV_NULL && *arguments != nullptr; ++arguments) {
    words.emplace_back(*arguments);
  }
  return words;
}

/// The commands and arguments to hand to the host in place of the program's.
class Children {
public:
  /// Only the root's arguments mean anything. Bad ones are left for the host to refuse.
  Children(int count, char** commands, char*** arguments, const MPI_Info* infos, int root,
           MPI_Comm communicator) noexcept
      : commands_{commands}, arguments_{arguments} {
    int rank = MPI_UNDEFINED;
    if (communicator == MPI_COMM_NULL || PMPI_Comm_rank(communicator, &rank) != MPI_SUCCESS ||
        rank != root || count <= 0 || commands == nullptr || infos == nullptr ||
        std::count(commands, commands + count, nullptr) != 0) {
      return;
    }
    try {
      for (int i = 0; i < count; ++i) {
        add(command_line(commands[i], arguments != MPI_ARGVS_NULL ? arguments[i] : MPI_ARGV_NULL,
                         infos[i]));
      }
      commands_ = own_commands_.data();
      arguments_ = own_arguments_.data();
    } catch (...) { // the other ranks are waiting in the host, so the children start as they are
      report_failure("MPI_Comm_spawn");
    }
  }

  [[nodiscard]] char** commands() const noexcept { return commands_; }
  [[nodiscard]] char*** arguments() const noexcept { return arguments_; }

private:
  void add(std::vector<std::string> words) {
    std::vector<char*>& pointers = pointers_.emplace_back();
    for (std::string& word : lines_.emplace_back(std::move(words))) {
      pointers.push_back(word.data());
    }
    pointers.push_back(nullptr);
    own_commands_.push_back(pointers.front());
    own_arguments_.push_back(&pointers[1]);
  }

  char** commands_;
  char*** arguments_;
  std::vector<std::vector<std::string>> lines_;
  std::vector<std::vector<char*>> pointers_;
  std::vector<char*> own_commands_;
  std::vector<char**> own_arguments_;
};

} // namespace
} // namespace farside::mpi

using farside::mpi::Children;

// clang-format off
FARSIDE_MPI(Comm_spawn)(const char* command, char* argv[], int most, MPI_Info info, int root,
                        MPI_Comm comm, MPI_Comm* intercomm, int codes[]) {
  const Children child{1, const_cast<char**>(&command), &argv, &info, root, comm};
  return FARSIDE_HOST(PMPI_Comm_spawn)(*child.commands(), *child.arguments(), most, info, root,
                                       comm, intercomm, codes);
}

FARSIDE_MPI(Comm_spawn_multiple)(int count, char* commands[], char** argvs[], const int most[],
                                 const MPI_Info infos[], int root, MPI_Comm comm,
                                 MPI_Comm* intercomm, int codes[]) {
  const Children children{count, commands, argvs, infos, root, comm};
  return FARSIDE_HOST(PMPI_Comm_spawn_multiple)(count, children.commands(), children.arguments(),
                                                most, infos, root, comm, intercomm, codes);
}
// clang-format on
