#pragma once

#include "memory/shared_memory.hpp"

#include <cstddef>
#include <span>

namespace farside {

/// Gives a forked child its own copy of a shared mapping, as if that were private memory.
///
/// The parent copies before it forks: afterwards it would have to wait for the child before it
/// wrote again, and its neighbours would not wait at all. Only pages that were touched are copied.
class ForkCopy {
public:
  /// In the handler that prepares a fork. `mapped`, whole pages, shows `file` from `offset`.
  ForkCopy(const Descriptor& file, std::size_t offset, std::span<std::byte> mapped) noexcept;

  /// In the child: puts the copy in the mapping's place. If there was no memory for a copy, the
  /// child loses access instead, and false is returned. The parent merely destroys this.
  bool replace_original() noexcept;

private:
  std::span<std::byte> original_;
  Mapping copy_;
};

} // namespace farside
