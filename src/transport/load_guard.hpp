#pragma once

#include "transport/backend.hpp"

#include <csignal>

#include <array>
#include <span>

namespace farside::transport {

/// While one lives, a network library may load and start. Whatever it does to the process's signal
/// handlers and environment is undone afterwards.
class LoadGuard : public Pinned {
public:
  /// `defaults` are "NAME=value" strings that last, which hold meanwhile unless the user has set
  /// the name.
  explicit LoadGuard(std::span<const char* const> defaults);
  ~LoadGuard() override;

private:
  std::array<struct sigaction, NSIG> handlers_{};
  stack_t signal_stack_{};
  char** environment_ = nullptr;
};

} // namespace farside::transport
