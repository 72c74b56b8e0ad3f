#pragma once

#include "transport/liveness/watcher.hpp"

#include <chrono>
#include <memory>

namespace farside::transport {

/// A sleeping thread that asks the kernel: by a pipe within a host, and by TCP between hosts.
class Watchdog final : public Watcher {
public:
  /// `timeout` is `Settings::peer_timeout`. TCP probes in whole seconds, so the least is 2 s.
  Watchdog(std::chrono::milliseconds timeout, Callbacks callbacks);
  ~Watchdog() override;

  void stop() noexcept override;
  [[nodiscard]] Bytes local_card() const override;
  Bytes remote_card(const std::string& interface) override;
  void watch_local(std::uint64_t peer, ByteSpan card) noexcept override;
  void watch_remote(std::uint64_t peer, ByteSpan card) noexcept override;
  void send(ByteSpan card, const Note& note) override;
  void resign() noexcept override;

private:
  class State;
  std::unique_ptr<State> state_;
};

} // namespace farside::transport
