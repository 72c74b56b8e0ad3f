#include "story.hpp"

#include "scenes.hpp"

#include "core/text.hpp"

namespace farside::simulation {
namespace {

struct Bug {};

class Performance {
public:
  Performance(Cluster& cluster, Story& story) noexcept
      : cluster_{cluster}, story_{story}, rank_{cluster.scheduler.rank()} {}

  void run(const std::function<void()>& started) {
    attempt([&] { member_.emplace(cluster_); });
    if (!member_) {
      return;
    }
    started();
    for (const Act& act : story_.acts) {
      if (is_in_play()) {
        play(act);
      }
    }
    if (story_.ranks_carry_on) {
      member_->meet();
    }
    place_ = {};
    if (story_.ranks_carry_on || !has_erred_) {
      attempt([&] { member_->shutdown(); });
    }
  }

private:
  [[nodiscard]] bool is_in_play() const noexcept {
    return !has_deserted_ && (story_.ranks_carry_on || !has_erred_);
  }

  /// False after an error, which must be one that a fault explains.
  bool attempt(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const Bug&) {
      return false;
    } catch (const Error& error) {
      const Charge nobodys;
      const std::string words = text("rank ", rank_, " caught: ", error.what());
      print_line({text(cluster_.scheduler.now() / std::chrono::microseconds{1}), " us: ", words});
      const bool is_explained =
          error.code() == ErrorCode::peer_failed || error.code() == ErrorCode::revoked ||
          (error.code() == ErrorCode::synchronization && story_.record.desertions != 0);
      if (!story_.has_failed || !is_explained) {
        condemn(text("an error that no fault explains: ", words));
      }
      if (story_.revocation && (error.code() != ErrorCode::revoked ||
                                story_.revocation != std::pair{place_, error.rank()})) {
        condemn(text("an error that does not name the revoker: ", words));
      }
      ++story_.record.errors;
      story_.errors.emplace(place_, words);
      has_erred_ = true;
      return false;
    }
  }

  void play(const Act& act) {
    const int color = color_in(act, rank_);
    std::optional<Team> team = member_->world();
    place_ = {};
    if (act.colors != 0) {
      const auto key = static_cast<int>(mix({act.dice, 1, static_cast<Word>(rank_)}) % 4);
      if (!attempt([&] { team = team->split(color, key); })) {
        return;
      }
      ++story_.splits[act.dice];
    }
    place_ = {act.dice, color};
    // A rank that carries on makes every collective call of the team, whichever has failed.
    Actor actor{cluster_, story_, act, color, *team};
    for (int number = 0; number < act.collectives && is_in_play(); ++number) {
      attempt([&] { actor.call_collective(number); });
    }
    if (act.flaw != Flaw::none && team->size() > 1 && is_in_play()) {
      attempt([&] { make_flawed_window(act, *team); });
    }
    if (is_in_play()) {
      use_window(act, *team, actor);
    }
  }

  void make_flawed_window(const Act& act, const Team& team) {
    const int culprit = 1 + static_cast<int>(act.dice % static_cast<Word>(team.size() - 1));
    const bool is_flawed = team.rank() == culprit || (team.rank() > culprit && rank_ % 2 == 0);
    WindowOptions options;
    if (is_flawed && act.flaw == Flaw::demands) {
      ++options.signals;
    } else if (is_flawed) {
      options.precondition = [] { fail(ErrorCode::invalid_argument, "a flaw"); };
    }
    try {
      (void)Window<Word>::allocate(team, 1, options);
      condemn("a flawed window was made");
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) {
        throw;
      }
      const Charge nobodys;
      const std::string& first = story_.agreed_errors.emplace(place_, error.what()).first->second;
      if (error.rank() != culprit || first != error.what()) {
        condemn(text("errors differ, where rank ", culprit, " is at fault: '", first, "' and '",
                     error.what(), "'"));
      }
    }
  }

  void use_window(const Act& act, const Team& team, Actor& actor) {
    const auto words_at = [&](int rank) {
      return Actor::segment_words + (act.is_uneven ? static_cast<std::size_t>(rank) : 0);
    };
    std::vector<Word> memory(act.is_users_memory ? words_at(team.rank()) : 0);
    Window<Word> made;
    const bool has_window = attempt([&] {
      made = act.is_users_memory ? Window<Word>::create(team, memory, act.options)
                                 : Window<Word>::allocate(team, words_at(team.rank()), act.options);
    });
    if (!is_in_play()) {
      return;
    }
    attempt([&] {
      Window<Word> window = std::move(made); // which an error revokes
      team.barrier();                        // some ranks may have no window, if one has died
      if (!has_window) {
        condemn("a barrier has passed after a rank was lost");
      }
      if (window.size(team.size() - 1) != words_at(team.size() - 1)) {
        condemn("a segment has the wrong size");
      }
      const std::optional context =
          act.has_context ? std::optional{member_->context()} : std::nullopt;
      const View<Word> view = context ? window.on(*context) : View<Word>{window.raw()};
      for (int number = 0; const Scene scene : act.scenes) {
        if (rank_ == story_.quitter && story_.quits_after-- == 0) {
          quit(window);
          break;
        }
        story_.before_scene();
        actor.play(scene, number++, window, view);
      }
      window.free();
      if (story_.revocation && story_.revocation->first == place_) {
        condemn("a revoked window was freed with no error");
      }
    });
  }

  void quit(const Window<Word>& window) {
    story_.has_failed = true;
    if (story_.exit == Exit::returns) {
      print_line({"rank ", text(rank_), " returns early"});
      has_deserted_ = true;
      story_.record.desertions = 1;
      return;
    }
    print_line({"rank ", text(rank_), " revokes"});
    story_.revocation = {place_, window.team().rank()};
    story_.record.revocations = 1;
    if (story_.exit == Exit::throws) {
      throw Bug{};
    }
    window.revoke();
  }

  Cluster& cluster_;
  Story& story_;
  int rank_;
  std::optional<Cluster::Member> member_;
  Story::Place place_;
  bool has_erred_ = false;
  bool has_deserted_ = false;
};

} // namespace

void perform(Cluster& cluster, Story& story, const std::function<void()>& started) {
  Performance{cluster, story}.run(started);
}

} // namespace farside::simulation
