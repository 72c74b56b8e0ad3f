#pragma once

#include "check/findings.hpp"
#include "check/held.hpp"
#include "window/window_parts.hpp"

namespace farside::check {

/// Says what has been found on one window, in the terms of the interface that the program uses.
class Reporter {
public:
  Reporter(const detail::WindowParts& parts, Findings& findings) noexcept
      : parts_{parts}, findings_{findings} {}

  /// At the origin.
  void misuse(const detail::Transfer& transfer, Misuse misuse) const;
  // At the target.
  void conflict(const Access& earlier, const Access& later) const;
  void early_load(const Access& put) const;

private:
  /// A place, and the window or variable that it is part of.
  struct Place {
    std::string whole;
    std::string exact;
  };
  [[nodiscard]] Place place_of(std::int64_t offset, int rank) const;
  [[nodiscard]] std::string name_of(int rank) const;
  [[nodiscard]] std::string describe(const Access& access) const;
  [[nodiscard]] const char* completion() const noexcept;

  const detail::WindowParts& parts_;
  Findings& findings_;
};

} // namespace farside::check
