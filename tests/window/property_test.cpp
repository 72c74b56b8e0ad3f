// Random programs against a sequential model. TEST_SEED sets the first seed, and TEST_PROGRAMS how
// many there are.
//
// Every rank draws the whole program and applies all of it to its copy of the model, but issues
// only its own steps. In one epoch each zone of a segment either belongs to one origin, or takes
// one commutative operation from all, so that the outcome does not depend on timing.

#include "support/fixture.hpp"
#include "window/model.hpp"

#include <deque>
#include <numeric>

namespace farside::test {
namespace {

using Bytes = std::vector<std::byte>;

enum class Sync { fence, flush, requests, lock, deferred_lock, lock_all, groups, signals, count };

/// One of this rank's operations, with all that has to live until the epoch ends.
struct Step {
  Operation operation;
  Shape source_shape, target_shape, result_shape;
  Bytes source, expected, result, correct_result;
};

class Program {
public:
  Program(std::size_t seed, const Team& team)
      : random_{seed}, team_{team}, element_{element_models()[seed % element_models().size()]},
        zone_size_{below(random_, 4) == 0 ? 160'000 / element_.size : 100},
        memory_{static_cast<Memory>(below(random_, 4))},
        // Off by one byte now and then, where no CPU instruction can do the atomics.
        skew_{below(random_, 6) == 0 ? 1U : 0U}, window_{memory_,
                                                         skew_ + segment_bytes(),
                                                         {},
                                                         team},
        model_(as_size(team.size()), Bytes(segment_bytes())) {}

  void run() {
    SCOPED_TRACE(testing::Message{} << team_.size() << " ranks, " << name_of(element_.type) << ", "
                                    << memory_ << " memory, skew " << skew_);
    for (int epoch = 0; epoch < 3; ++epoch) {
      const auto sync = static_cast<Sync>(below(random_, static_cast<std::size_t>(Sync::count)));
      SCOPED_TRACE(testing::Message{} << "epoch " << epoch << ", sync " << static_cast<int>(sync));
      steps_.clear();
      for (int target = 0; target < team_.size(); ++target) {
        for (std::size_t zone = 0; zone < zones; ++zone) {
          draw_zone(target, zone);
        }
      }
      run_epoch(sync);
      EXPECT_TRUE(same(window_.mine().subspan(skew_), model_[as_size(team_.rank())])) << "segment";
      for (const Step& step : steps_) {
        EXPECT_TRUE(same(step.result, step.correct_result))
            << "result of action " << static_cast<int>(step.operation.action) << ", "
            << name_of(step.operation.op) << ", " << step.operation.bytes << " bytes";
      }
      window_.fence();
    }
  }

private:
  static constexpr std::size_t zones = 2;
  [[nodiscard]] std::size_t segment_bytes() const { return zones * zone_size_ * element_.size; }

  [[nodiscard]] testing::AssertionResult same(std::span<const std::byte> actual,
                                              const Bytes& correct) const {
    for (std::size_t at = 0; at < correct.size(); at += element_.size) {
      if (!element_.equal(&actual[at], &correct[at])) {
        return testing::AssertionFailure() << "element " << at / element_.size << " is wrong";
      }
    }
    return testing::AssertionSuccess();
  }

  Op draw_op() {
    Op op{};
    do {
      op = static_cast<Op>(below(random_, detail::op_count));
    } while (!supports(element_.type, op));
    return op;
  }

  Bytes draw_values(std::size_t count) {
    Bytes values(count * element_.size);
    for (std::size_t at = 0; at < values.size(); at += element_.size) {
      element_.draw(random_, &values[at]);
    }
    return values;
  }

  void draw_zone(int target, std::size_t zone) {
    const auto draw_origin = [&] {
      return static_cast<int>(below(random_, as_size(team_.size())));
    };
    const Op common = draw_op();
    const bool contended = below(random_, 3) == 0 && common != Op::replace;
    const int owner = draw_origin();
    for (std::size_t left = below(random_, 5); left > 0; --left) {
      if (contended) {
        draw_step(draw_origin(), target, zone, Action::accumulate, common);
      } else {
        // Only integers have one pattern of bits for each value.
        const auto action =
            static_cast<Action>(below(random_, detail::is_integer(element_.type) ? 5 : 4));
        draw_step(owner, target, zone, action, draw_op());
      }
    }
  }

  void draw_step(int origin, int target, std::size_t zone, Action action, Op op) {
    const bool swaps = action == Action::compare_swap;
    const bool fetches = action != Action::put && action != Action::accumulate;
    op = action == Action::get ? Op::no_op : action == Action::put || swaps ? Op::replace : op;
    const std::size_t count =
        swaps || below(random_, 3) == 0 ? 1 : 1 + below(random_, zone_size_ / 4);
    const std::size_t size = element_.size;
    const auto shape = [&](std::size_t room) {
      return swaps ? Shape{{}, room / 2, {room / 2}} : draw_shape(random_, count, room, size);
    };
    const std::size_t room = 4 * count + 4;
    Step step{
        .operation = {.action = action, .bytes = count * size, .type = element_.type, .op = op},
        .source_shape = shape(room),
        .target_shape = shape(zone_size_),
        .result_shape = shape(room),
        .source = draw_values(room),
        .expected = draw_values(1),
        .result = Bytes(fetches ? room * size : 0),
        .correct_result = Bytes(fetches ? room * size : 0)};

    const std::size_t zone_start = zone * zone_size_;
    for (std::size_t at = 0; at < count; ++at) {
      std::byte* word =
          &model_[as_size(target)][(zone_start + step.target_shape.indices[at]) * size];
      if (fetches) {
        std::copy_n(word, size, &step.correct_result[step.result_shape.indices[at] * size]);
      }
      if (swaps && below(random_, 2) == 0) {
        std::copy_n(word, size, step.expected.begin());
      }
      if (!swaps || element_.equal(word, step.expected.data())) {
        element_.apply(op, &step.source[step.source_shape.indices[at] * size], word);
      }
    }
    if (origin == team_.rank()) {
      const std::size_t offset = skew_ + (zone_start + step.target_shape.origin) * size;
      step.operation.target = {target, window_.at(target, offset).index};
      steps_.push_back(std::move(step));
    }
  }

  [[nodiscard]] Operation operation_of(Step& step) const {
    const auto layout = [](const Shape& shape) { return shape.layout ? &*shape.layout : nullptr; };
    Operation operation = step.operation;
    operation.target_layout = layout(step.target_shape);
    operation.expected = operation.action == Action::compare_swap ? step.expected.data() : nullptr;
    if (operation.op != Op::no_op) {
      operation.source = &step.source[step.source_shape.origin * element_.size];
      operation.source_layout = layout(step.source_shape);
    }
    if (!step.result.empty()) {
      operation.result = &step.result[step.result_shape.origin * element_.size];
      operation.result_layout = layout(step.result_shape);
    }
    return operation;
  }

  void issue_steps(int target, Sync sync) {
    bool after_transfer = false;
    for (Step& step : steps_) {
      const Operation operation = operation_of(step);
      if (operation.target.rank != target) {
        continue;
      }
      // Atomics order themselves. Puts and gets need a flush, or a call to order.
      const bool transfer = operation.action == Action::put || operation.action == Action::get;
      if (transfer || after_transfer) {
        operation.bytes % 3 == 0 ? window_.flush(target) : window_.order(target);
      }
      after_transfer = transfer;
      if (sync == Sync::requests) {
        requests_.push_back(window_.issue_async(operation));
      } else {
        window_.issue(operation);
      }
    }
  }

  /// On return, this rank's segment and results are final.
  void run_epoch(Sync sync) {
    std::vector<int> everyone(as_size(team_.size()));
    std::iota(everyone.begin(), everyone.end(), 0);
    if (sync == Sync::groups) {
      window_.post(everyone);
      window_.start(everyone);
    } else if (sync == Sync::lock_all) {
      window_.lock_all().detach();
    }
    for (const int target : everyone) {
      std::optional<Lock> lock;
      if (sync == Sync::lock || sync == Sync::deferred_lock) {
        lock.emplace(window_.lock(target, {.deferred = sync == Sync::deferred_lock}));
      }
      issue_steps(target, sync);
      if (sync == Sync::signals) {
        window_.signal(target, {});
      }
    }
    switch (sync) {
    case Sync::fence: return window_.fence();
    case Sync::groups: window_.complete(); return window_.wait();
    case Sync::signals:
      window_.wait_signal({.value = signals_ += everyone.size()});
      return window_.flush_local();
    case Sync::flush: window_.flush(); break;
    case Sync::requests: wait_all(requests_); break;
    case Sync::lock_all: window_.unlock_all(); break;
    default: break;
    }
    requests_.clear();
    team_.barrier();
  }

  Random random_;
  Team team_;
  const ElementModel& element_;
  std::size_t zone_size_;
  Memory memory_;
  std::size_t skew_;
  std::deque<Step> steps_;
  Exposed<std::byte> window_;
  std::vector<Bytes> model_;
  std::vector<Request> requests_;
  Word signals_ = 0;
};

TEST(RandomPrograms, MatchASequentialModel) {
  std::vector<Team> teams; // the first ranks, in reverse; and the rest
  for (int size = 1; size <= rank_count(); ++size) {
    teams.push_back(world().split(my_rank() < size ? 0 : 1, size % 2 == 0 ? 0 : -my_rank()));
  }
  const std::size_t first = number_from_environment("TEST_SEED", 0);
  const std::size_t count = number_from_environment("TEST_PROGRAMS", 2 * element_models().size());
  for (std::size_t seed = first; seed < first + count; ++seed) {
    set_time_limit(60s);
    SCOPED_TRACE("TEST_SEED=" + std::to_string(seed));
    if (const auto error = error_of([&] { Program{seed, teams[seed % teams.size()]}.run(); })) {
      FAIL() << error->what();
    }
    ASSERT_EQ(mpi_sum(HasFailure() ? 1 : 0), 0);
  }
}

} // namespace
} // namespace farside::test
