#pragma once

#include "ordering/program.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace farside::test::ordering {

/// The rules of docs/memory-model.md, for one origin between two fences. It is given the origin's
/// steps in order, and writes a script that says what each may see. It knows nothing of paths.
class Model {
public:
  /// `segments` holds the values at the first fence, and is kept up to date for the second.
  Model(int origin, std::vector<SegmentValues>& segments) : origin_{origin}, segments_{segments} {}

  /// The line of an earlier access with which `access` would race. It must not be added till then.
  [[nodiscard]] std::optional<std::size_t> rival_of(const Access& access) const;
  void add(Step step);

  [[nodiscard]] const Script& script() const { return script_; }
  [[nodiscard]] const Access& access_at(std::size_t line) const;
  [[nodiscard]] bool has_signalled(int target) const { return signalled_.contains(target); }
  /// The cells that `target` may load once it has the signal, since no write to them can be later.
  [[nodiscard]] std::vector<std::size_t> cells_vouched_for(int target) const;

private:
  /// What is known of an access so far.
  struct Progress {
    bool locally_complete = false;
    bool remotely_complete = false;
    bool before_order = false;
    bool before_signal = false;
  };

  [[nodiscard]] bool precedes(std::size_t line, const Access& later) const;
  void issue(Access& access);
  void signal(Route route);
  void complete(std::size_t line, Completion completion);
  template <class Which> void complete_if(Completion completion, Which which);

  int origin_;
  std::vector<SegmentValues>& segments_;
  Script script_;
  std::map<std::size_t, Progress> accesses_; // by line
  std::set<int> signalled_;
  int locked_ = any_rank;
};

} // namespace farside::test::ordering
