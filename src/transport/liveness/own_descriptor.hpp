#pragma once

#include "core/os/descriptor.hpp"

#include <cstdint>

namespace farside::transport::watchdog {

/// A descriptor that a forked child does not inherit. Watchers learn of a death from its closing,
/// so a copy in a child that lives on would hide it.
class OwnDescriptor {
public:
  explicit OwnDescriptor(Descriptor descriptor);
  OwnDescriptor(OwnDescriptor&& other) noexcept;
  OwnDescriptor& operator=(OwnDescriptor&&) = delete;
  OwnDescriptor(const OwnDescriptor&) = delete;
  OwnDescriptor& operator=(const OwnDescriptor&) = delete;
  ~OwnDescriptor();

  /// -1 in a forked child.
  [[nodiscard]] int get() const noexcept;

private:
  int fd_;
  std::uint64_t generation_;
};

} // namespace farside::transport::watchdog
