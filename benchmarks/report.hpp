#pragma once

#include "harness.hpp"

namespace bench {

/// Prints one pattern's results: a table line by line, or CSV all at once at the end.
class Report {
public:
  static void begin_csv();

  Report(const CommandLine& line, const Options& options, const Pattern& pattern, int ranks)
      : line_{line}, options_{options}, pattern_{pattern}, ranks_{ranks} {}

  /// `reading.valid` is that of all ranks.
  void add(std::size_t size, const Reading& reading);
  void finish();

private:
  void add_to_table(std::size_t size, const Reading& reading);

  const CommandLine& line_;
  const Options& options_;
  const Pattern& pattern_;
  int ranks_;
  bool has_heading_ = false;
  std::string csv_;
};

} // namespace bench
