#pragma once

#include "story.hpp"

namespace farside::simulation {

/// One rank's part in one team's act. A wrong value condemns the run.
class Actor {
public:
  /// The words that a segment needs.
  static constexpr std::size_t segment_words = 1024;

  Actor(Cluster& cluster, Story& story, const Act& act, int color, Team team)
      : cluster_{cluster}, story_{story}, act_{act}, color_{color}, team_{std::move(team)},
        rank_{team_.rank()}, size_{team_.size()} {}

  void call_collective(int number);
  /// It ends in a fence. `view` is the window, perhaps through a context.
  void play(Scene scene, int number, const Window<Word>& window, const View<Word>& view);

private:
  /// The same on every rank.
  [[nodiscard]] Word dice(int first, int second = 0, int third = 0) const;
  [[nodiscard]] int some_rank(int first, int second = 0, int third = 0) const;
  [[nodiscard]] int after(int rank, int steps) const { return (rank + steps) % size_; }
  [[nodiscard]] std::vector<Word> words_of(int rank, std::size_t count) const;
  void expect(Word found, Word wanted, const char* what) const;
  void expect(std::span<const Word> found, std::span<const Word> wanted, const char* what) const;
  void dawdle() const;

  void take_locks(const Window<Word>& window);
  void count(const Window<Word>& window, const View<Word>& view);
  void pass_data(Scene scene, const Window<Word>& window, const View<Word>& view);
  void call_functions(const Window<Word>& window);

  Cluster& cluster_;
  Story& story_;
  const Act& act_;
  int color_;
  Team team_;
  int rank_;
  int size_;
  int number_ = 0; ///< of the scene or the collective
  std::list<std::vector<Word>> buffers_;
};

} // namespace farside::simulation
