#include "ordering/model.hpp"

#include <utility>

namespace farside::test::ordering {
namespace {

bool overlap(const Access& one, const Access& other) {
  return one.route.target == other.route.target && one.first <= other.last &&
         other.first <= one.last;
}

/// Allows each value both with and without an addition.
void allow_either(std::set<Word>& values, Word addend) {
  for (const Word value : std::set<Word>{values}) {
    values.insert(value + addend);
  }
}

} // namespace

const Access& Model::access_at(std::size_t line) const {
  return std::get<Access>(script_.at(line).step);
}

bool Model::precedes(std::size_t line, const Access& later) const {
  const Access& earlier = access_at(line);
  const Progress& progress = accesses_.at(line);
  if (progress.remotely_complete) {
    return true;
  }
  return earlier.route == later.route &&
         (progress.before_order || (earlier.is_atomic() && later.is_atomic()));
}

std::optional<std::size_t> Model::rival_of(const Access& access) const {
  for (const auto& entry : accesses_) {
    const Access& earlier = access_at(entry.first);
    if (overlap(earlier, access) && (earlier.writes() || access.writes()) &&
        !(earlier.adds() && access.adds()) && !precedes(entry.first, access)) {
      return entry.first;
    }
  }
  return std::nullopt;
}

void Model::issue(Access& access) {
  CellValues& values = segments_[as_size(access.route.target)].regions[as_size(origin_)];
  for (std::size_t cell = access.first; cell <= access.last; ++cell) {
    access.allowed[cell] = {values[cell]};
    for (const auto& entry : accesses_) {
      auto& earlier = std::get<Access>(script_[entry.first].step);
      if (access.adds() && overlap(earlier, access) && earlier.covers(cell) &&
          !precedes(entry.first, access)) { // two additions, which may apply in either order
        allow_either(earlier.allowed[cell], access.operand);
        allow_either(access.allowed[cell], -earlier.operand);
      }
    }
    if (access.writes()) {
      values[cell] = access.operand + (access.adds() ? values[cell] : 0);
    }
  }
  accesses_[script_.size() - 1] = {};
  if (access.signals) {
    signal(access.route);
  }
}

void Model::signal(Route route) {
  signalled_.insert(route.target);
  for (auto& [line, progress] : accesses_) {
    const Route earlier = access_at(line).route;
    if (earlier.target == route.target) {
      progress.before_signal = earlier == route || progress.remotely_complete;
    }
  }
}

void Model::complete(std::size_t line, Completion completion) {
  Progress& progress = accesses_.at(line);
  // Once a result is here, the target has applied the access.
  progress.remotely_complete |= completion == Completion::remote || access_at(line).reads();
  if (!std::exchange(progress.locally_complete, true)) {
    script_.back().completes.push_back(line);
  }
}

template <class Which> void Model::complete_if(Completion completion, Which which) {
  for (auto& entry : accesses_) {
    if (which(access_at(entry.first).route)) {
      complete(entry.first, completion);
      entry.second.before_order = true;
    }
  }
}

void Model::add(Step step) {
  script_.push_back({std::move(step)});
  std::visit(
      Overloaded{
          [&](Access& access) { issue(access); },
          [&](Order& order) {
            for (auto& [line, progress] : accesses_) {
              progress.before_order |= access_at(line).route == order.route;
            }
          },
          [&](Flush& flush) {
            complete_if(flush.completion, [&](Route route) {
              return route.context == flush.route.context &&
                     (flush.all_targets || route.target == flush.route.target);
            });
          },
          [&](Wait& wait) {
            if (const auto request = access_at(wait.line).request) {
              complete(wait.line, *request);
              accesses_.at(wait.line).before_order = true;
            }
          },
          [&](Notify& notify) { signal(notify.route); },
          [&](LockOne& lock) { locked_ = lock.target; },
          [&](LockAll&) { locked_ = any_rank; },
          [&](Unlock&) {
            complete_if(Completion::remote, [&](Route route) {
              return locked_ == any_rank || route.target == locked_;
            });
          },
          [&](Count& count) { segments_[as_size(count.target)].counter += count.raises ? 2 : 0; },
          [](auto&) {},
      },
      script_.back().step);
}

std::vector<std::size_t> Model::cells_vouched_for(int target) const {
  std::vector<std::size_t> cells;
  for (std::size_t cell = 0; cell < cell_count; ++cell) {
    bool written = false;
    bool settled = true;
    for (const auto& [line, progress] : accesses_) {
      const Access& access = access_at(line);
      if (access.route.target == target && access.covers(cell) && access.writes()) {
        written = true;
        settled &= progress.before_signal;
      }
    }
    if (written && settled) {
      cells.push_back(cell);
    }
  }
  return cells;
}

} // namespace farside::test::ordering
