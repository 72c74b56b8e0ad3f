#include "trial.hpp"

#include "story.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace farside::simulation {
namespace {

using namespace std::chrono_literals;

/// Dozens of peer timeouts.
constexpr Time time_limit = 120s;

Setup draw_setup(Dice& dice) {
  const int ranks = dice.one_in(8) ? dice.between(17, 40) : dice.between(2, 12);
  const int per_node = dice.pick({1, 1, 2, 3, 4, 64});
  const auto placement = dice.pick({Placement::blocks, Placement::round_robin, Placement::random});
  Setup setup{.seed = dice.word()};
  setup.nodes = place(ranks, per_node, placement, dice.word());
  setup.settings.progress_thread = !dice.one_in(6);
  setup.settings.peer_timeout = 2s;
  setup.settings.stall_warning = dice.one_in(10) ? 200ms : 60s;
  setup.settings.small_team = dice.pick<std::size_t>({1, 4, 16});
  setup.temper = {.preemption = dice.pick({0, 10, 100}),
                  .longest_preemption = dice.pick<Time>({10us, 2ms})};
  setup.fabric = {
      .offload = dice.pick({Offload::none, Offload::none, Offload::transfers, Offload::atomics}),
      .max_message = dice.pick<std::size_t>({4096, 16384}),
      .native_threshold = dice.pick<std::size_t>({512, 65536}),
      .latency = dice.pick<Time>({2us, 50us}),
      .latency_in_node = 200ns,
      .jitter = dice.pick<Time>({0us, 20us, 5ms}),
      .to_connect = dice.pick<Time>({0us, 300us}),
      .most_in_flight = dice.pick<std::size_t>({4, 128}),
      .refusals = dice.pick({0, 3, 30}),
      .to_the_dead =
          dice.pick({Fabric::Void::swallows, Fabric::Void::fails, Fabric::Void::refuses})};
  setup.note_losses = dice.pick({0, 10});
  return setup;
}

Act draw_act(Dice& dice) {
  Act act{.dice = dice.word() | 1,
          .colors = dice.pick({0, 0, 1, 2, 3}),
          .collectives = dice.below(3),
          .flaw =
              dice.pick({Flaw::none, Flaw::none, Flaw::none, Flaw::precondition, Flaw::demands}),
          .is_users_memory = dice.one_in(3),
          .is_uneven = dice.one_in(4),
          .has_context = dice.one_in(4),
          .options = {.favors_lock_all = dice.one_in(2),
                      .favors_single_atomics = dice.one_in(2),
                      .functions = dice.one_in(3)},
          .scenes = {}};
  for (int left = dice.between(1, 4); left > 0; --left) {
    act.scenes.push_back(
        dice.pick({Scene::locks, Scene::locks, Scene::counter, Scene::signals, Scene::epochs,
                   Scene::fences, act.options.functions ? Scene::functions : Scene::signals}));
  }
  return act;
}

std::string describe(const Setup& setup, const Story& story) {
  std::string nodes;
  for (const int node : setup.nodes) {
    nodes += text(" ", node);
  }
  return text(setup.nodes.size(), " ranks on nodes", nodes, "; small_team ",
              setup.settings.small_team, ", offload ", static_cast<int>(setup.fabric.offload),
              setup.settings.progress_thread ? "" : ", no progress thread",
              story.ranks_carry_on ? ", ranks carry on" : "");
}

class Trial {
public:
  Trial(std::uint64_t seed, Sabotage sabotage)
      : dice_{seed}, cluster_{draw_setup(dice_)}, sabotage_{sabotage} {
    story_.acts.resize(dice_.between<std::size_t>(1, 3));
    std::ranges::generate(story_.acts, [this] { return draw_act(dice_); });
    story_.ranks_carry_on = !dice_.one_in(3);
    draw_faults();
    // Half of the faults wait for a scene. Most of the others strike while things are being made.
    scenes_to_wait_ = dice_.one_in(2) ? dice_.between(1, 2 * cluster_.size()) : 0;
    story_.before_scene = [this] { --scenes_to_wait_ <= 0 ? arm() : void(); };
    cluster_.fabric.spoil_writes(sabotage == Sabotage::spoilt_writes ? 1000 : 0);
    print_line({describe(cluster_.setup(), story_)});
  }

  Record run() {
    cluster_.run(
        [this] { perform(cluster_, story_, [this] { scenes_to_wait_ == 0 ? arm() : void(); }); },
        time_limit);
    check_survivors();
    const Setup& setup = cluster_.setup();
    const bool spans_nodes = std::ranges::max(setup.nodes) != 0;
    Record& record = story_.record;
    record.history = cluster_.scheduler.history();
    record.ranks = cluster_.size();
    record.card = spans_nodes && setup.fabric.offload != Offload::none ? 1 : 0;
    record.large_team = spans_nodes && setup.settings.progress_thread &&
                                setup.nodes.size() > setup.settings.small_team
                            ? 1
                            : 0;
    return record;
  }

private:
  enum class Fate : std::uint8_t { dies, host_crashes, stops };

  /// Of every order of magnitude that a run has.
  std::uint64_t some_steps() { return dice_.below(std::uint64_t{1} << dice_.between(5, 13)); }

  void draw_faults() {
    switch (dice_.below(10)) {
    case 0: return;
    case 1:
      draw_quitter();
      story_.ranks_carry_on = false; // one that waits outside farside would count as at work
      return;
    case 4:
      draw_quitter();
      story_.exit = dice_.pick({Exit::throws, Exit::revokes});
      story_.ranks_carry_on = true; // or their leaving would be a second fault
      return;
    case 2:
    case 3: resets_ = dice_.between(1, 2); return;
    default:
      for (int left = dice_.pick({1, 1, 1, 2, cluster_.size() / 2}); left > 0; --left) {
        fates_[dice_.below(cluster_.size())] =
            dice_.pick({Fate::dies, Fate::dies, Fate::dies, Fate::host_crashes, Fate::stops});
      }
    }
  }

  void draw_quitter() {
    story_.quitter = dice_.below(cluster_.size());
    story_.quits_after = dice_.below(3);
  }

  void announce(const std::string& fault) {
    print_line({text(cluster_.scheduler.now() / 1us), " us: ", fault});
  }

  /// No sooner than the world is made, since a death in the bootstrap is MPI's affair.
  void arm() {
    const Charge nobodys;
    for (; resets_ > 0; --resets_) {
      cluster_.fabric.reset_after(some_steps() >> dice_.pick({2, 5}), dice_.one_in(2), [this] {
        announce(text("a connection of rank ", cluster_.scheduler.rank(), " is reset"));
        story_.has_failed = true;
        story_.record.resets = 1;
      });
    }
    const int rank = cluster_.scheduler.rank();
    if (const auto fate = fates_.extract(rank)) {
      cluster_.scheduler.doom(rank, some_steps(),
                              [this, rank, what = fate.mapped()] { strike(rank, what); });
    }
  }

  void strike(int rank, Fate fate) {
    const Charge nobodys;
    if (fate == Fate::stops) { // for longer than the timeout, which must harm nobody
      announce(text("rank ", rank, " is stopped"));
      story_.record.stops = 1;
      return cluster_.scheduler.stop(rank, 5s);
    }
    announce(text("rank ", rank, fate == Fate::dies ? " dies" : "'s host crashes"));
    story_.has_failed = true;
    story_.record.deaths = 1;
    if (sabotage_ == Sabotage::unreported_deaths) {
      cluster_.scheduler.stop(rank, 2 * time_limit);
    } else {
      cluster_.kill(rank, fate == Fate::host_crashes);
    }
  }

  /// A team that was made before the deaths, and has only survivors, has to keep working.
  void check_survivors() const {
    for (const Act& act : story_.acts) {
      const auto splits = story_.splits.find(act.dice);
      if (splits == story_.splits.end() || splits->second != cluster_.size() ||
          !story_.ranks_carry_on || story_.record.resets != 0 || story_.revocation) {
        continue;
      }
      std::set<int> bereaved;
      for (int rank = 0; rank < cluster_.size(); ++rank) {
        if (cluster_.scheduler.is_dead(rank)) {
          bereaved.insert(color_in(act, rank));
        }
      }
      for (const auto& [place, words] : story_.errors) {
        if (place.first == act.dice && !bereaved.contains(place.second)) {
          condemn(text("an error in a team of survivors: ", words));
        }
      }
    }
  }

  Dice dice_;
  Cluster cluster_;
  Sabotage sabotage_;
  Story story_;
  std::map<int, Fate> fates_;
  int resets_ = 0;
  int scenes_to_wait_ = 0;
};

} // namespace

Record& Record::operator+=(const Record& other) noexcept {
  for (const auto count : {&Record::ranks, &Record::values_checked, &Record::errors,
                           &Record::deaths, &Record::resets, &Record::stops, &Record::desertions,
                           &Record::revocations, &Record::large_team, &Record::card}) {
    this->*count += other.*count;
  }
  history = mix({history, other.history});
  return *this;
}

std::optional<Record> run_trial(std::uint64_t seed, std::string& log, Sabotage sabotage) {
  const std::optional<Bytes> result = isolate(
      [&] {
        return ByteWriter{}.value(Trial{seed, sabotage}.run()).take();
      },
      log);
  return result ? std::optional{ByteReader{*result}.value<Record>()} : std::nullopt;
}

} // namespace farside::simulation
