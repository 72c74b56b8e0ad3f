#pragma once

// OpenSHMEM's variables. Each is also read under its old name, which starts with SMA_.

#include <cstddef>
#include <string>

namespace farside::shmem {

struct Environment {
  bool prints_version = false;
  bool prints_info = false;
  bool debugs = false;
  std::size_t heap_bytes = std::size_t{512} << 20;

  /// Throws `invalid_setting`.
  static Environment read();
  /// What SHMEM_INFO prints of them.
  [[nodiscard]] std::string describe() const;
};

} // namespace farside::shmem
