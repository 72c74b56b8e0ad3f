#pragma once

#include "profile/recorder.hpp"
#include "window/access/transfer.hpp"

#include <memory>

namespace farside::detail {

class Port;

/// All that the data path knows of the checking mode, which takes each operation over, and issues
/// it later through `Port::reissue`. These are called with no lock held.
class Inspector {
public:
  /// Whether the program has to leave an operation's source alone until it is locally complete.
  enum class Source : std::uint8_t { by_its_size, lent, copied };

  /// False inside a remote function, for which the checker may be waiting.
  [[nodiscard]] static bool sees_this_thread() noexcept;

  virtual void hold(Port& port, const Transfer& transfer, Source source) = 0;
  /// `rank` may be `any_rank` in these two.
  virtual void order(Port& port, int rank) = 0;
  /// With a `tracker`, only its operations. What goes wrong is kept for the next flush.
  virtual void complete(Port& port, int rank, Completion completion,
                        const transport::Tracker* tracker = nullptr) = 0;
  virtual void before_signal(Port& port, int rank) = 0;
  /// The program is about to look at its own memory, for what other ranks have done to it.
  virtual void before_look() = 0;
  /// Afterwards nothing touches the buffers of what was held.
  virtual void cancel() noexcept = 0;

protected:
  Inspector() = default;
  ~Inspector() = default;
};

/// What watches a window's calls. Each is null unless a setting asks for it, and is there before
/// the window is used.
struct Observers {
  std::unique_ptr<profile::Log> log;
  Inspector* inspector = nullptr;
};

} // namespace farside::detail
