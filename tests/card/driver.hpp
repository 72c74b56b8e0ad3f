#pragma once

#include "core/os/descriptor.hpp"
#include "orders.hpp"

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <thread>

namespace card {

/// What CARD_ATOMICS says: `own` (the default), `coherent` or `none`.
enum class Atomics : std::uint8_t { own, coherent, none };
Atomics atomics();

/// Starts a card's process, and ends it. Failures are thrown as std::system_error.
class Driver {
public:
  Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver();

  [[nodiscard]] const Name& name() const { return name_; }
  [[nodiscard]] int inbox() const { return inbox_.get(); }
  /// Returns when the card has taken it to heart.
  void tell(Exposure exposure) const;

private:
  Name name_;
  farside::Descriptor control_;
  farside::Descriptor inbox_;
  farside::Descriptor processor_;
  std::thread processor_thread_;
  pid_t process_ = 0;
};

/// A connection that never blocks. If there is none, errno says why.
farside::Descriptor connect_to(const Name& name);

} // namespace card
