#pragma once

// When a window ends without its barrier, what proves that nobody writes to its memory any more.
// A timer never does: only a rank's own word, or its death.

#include "window/access/ports.hpp"

#include <chrono>
#include <optional>

namespace farside::detail {

class Quiescence {
public:
  /// How long to wait, if the memory can be kept from reuse instead. Nothing waits for ever.
  using Patience = std::optional<std::chrono::milliseconds>;

  Quiescence(const Segments& segments, const team::Courier& courier, Health& health, Ports& ports)
      : segments_{segments}, courier_{courier}, health_{health}, ports_{ports} {}

  /// Tells every rank, and cancels this one's operations.
  void revoke();
  /// In a revoked window: cuts this rank off from its neighbours' memory and tells them so, unless
  /// a native transfer is still under way.
  void fall_quiet() noexcept;
  /// In a revoked window: true once every other rank has fallen quiet or is lost. It needs no
  /// rank's program, as long as their progress threads run.
  bool await_quiet(Patience patience);
  /// After a free that has failed: true once every other rank has freed too, or is lost. A team of
  /// hundreds cannot ask them all, and so never knows. It gives them their time all the same if the
  /// memory is the user's, since the caller has to revoke the window then.
  bool await_survivors(std::chrono::milliseconds patience, const char* call);

private:
  struct Inquiry;
  bool is_quiet(Inquiry& inquiry);
  /// False if the team has no overlay to do it.
  bool spread_revocation();
  /// Those whose word is needed.
  [[nodiscard]] std::vector<int> possible_writers() const;

  const Segments& segments_;
  const team::Courier& courier_;
  Health& health_;
  Ports& ports_;
};

} // namespace farside::detail
