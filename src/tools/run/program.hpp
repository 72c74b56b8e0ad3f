#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace farside::run {

/// What can be told of a program without running it. Of a script, nothing.
struct Program {
  std::filesystem::path file;
  bool is_static = false;
  /// Set-user-ID or set-group-ID, for which the loader ignores LD_PRELOAD.
  bool is_privileged = false;
  /// What the loader would map at its start.
  std::vector<std::filesystem::path> libraries = {};
};

/// Finds `name` as a shell would. Throws if there is no such program.
Program inspect(const std::string& name);

} // namespace farside::run
