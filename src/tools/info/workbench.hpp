#pragma once

#include "tools/info/patterns.hpp"

#include <farside/farside.hpp>

#include <optional>
#include <span>

namespace farside::info {

/// What the origin's counters rose by.
struct Route {
  std::uint64_t native = 0;  ///< the back end's writes and reads
  std::uint64_t atomics = 0; ///< the back end's atomics
  std::uint64_t batched = 0;
  std::uint64_t messages = 0;

  [[nodiscard]] bool uses_back_end() const { return native + atomics > 0; }
  [[nodiscard]] bool uses_messages() const { return batched + messages > 0; }
};

/// The rounds of one pattern, as the origin saw them.
struct Series {
  double microseconds = 0; ///< the median
  /// Of the round that batched most. Among equals it has the fewest messages, since some are sent
  /// by chance.
  Route route;
};

/// Runs patterns from one rank of a team on another, and checks them. Each round has words of its
/// own at the target, so the target can check every round with plain loads.
///
/// All ranks call `prepare`. The origin then calls `run`, and the target `watch` and `inspect`.
class Workbench {
public:
  using Word = std::uint64_t;

  /// Collective. The target exposes `capacity` words in each of three windows.
  Workbench(const Runtime& runtime, int origin, int target, std::size_t capacity);

  [[nodiscard]] bool is_origin() const { return team_.rank() == origin_; }
  [[nodiscard]] bool is_target() const { return team_.rank() == target_; }

  /// Collective. Returns how many rounds there is room for, up to `most_rounds`.
  std::size_t prepare(const Pattern& pattern, std::size_t most_rounds);

  /// The next round.
  void run();
  [[nodiscard]] std::size_t rounds_run() const { return times_.size(); }
  /// Leaves out the first round, which connects and looks regions up.
  [[nodiscard]] Series series() const;

  /// Checks the data of the rounds whose signals have come.
  void watch();
  /// Checks all that was prepared, once `rounds` have been run.
  void inspect(std::size_t rounds);

  /// The first thing that this rank has found wrong since `prepare`.
  [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }

private:
  [[nodiscard]] const Window<Word>& window() const;
  [[nodiscard]] std::span<Word> exposed();
  [[nodiscard]] std::size_t words_per_round() const { return pattern_.blocks * pattern_.stride(); }
  /// These differ from word to word, and from pattern to pattern.
  [[nodiscard]] Word initial(std::size_t index) const;
  [[nodiscard]] Word operand(std::size_t index) const;
  [[nodiscard]] Word outcome(std::size_t index) const;

  void in_epoch(std::size_t first);
  void operate(std::size_t first);
  void operate(std::span<const Word> source, std::span<Word> result, std::size_t index);
  void inspect_round(std::size_t round, bool was_run, const char* what);
  void expect(Word found, Word expected, const char* what, std::size_t index);

  const Runtime& runtime_;
  Team team_;
  int origin_;
  int target_;
  std::size_t capacity_;
  std::vector<Word> region_;
  Window<Word> plain_;
  Window<Word> declared_;
  Window<Word> dynamic_;
  std::size_t region_index_ = 0;

  Pattern pattern_{};
  AccessOptions options_;
  Word salt_ = 0;
  std::size_t room_ = 0;
  Word signals_before_ = 0;
  std::size_t rounds_watched_ = 0;
  std::vector<Word> source_;
  std::vector<Word> result_;
  std::vector<double> times_;
  Route route_;
  std::optional<std::string> problem_;
};

} // namespace farside::info
