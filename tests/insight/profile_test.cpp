#include "core/expect_error.hpp"
#include "profile/advice.hpp"
#include "profile/format.hpp"
#include "profile/recorder.hpp"
#include "profile/summary.hpp"
#include "profile/wording.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

namespace farside::profile {
namespace {

using namespace std::chrono_literals;

std::string version_1() {
  std::ostringstream lines;
  lines << std::ifstream{VERSION_1_FILE}.rdbuf();
  return lines.str();
}

/// What `from_text` says against `lines`.
std::string refusal_of(std::string_view lines) {
  try {
    (void)from_text(lines);
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing";
}

/// A file of these records, with the checksum that docs/profile-format.md describes.
std::string sealed(const std::string& records) {
  const std::string lines = "farside-profile 1\n" + records;
  std::uint64_t sum = 14695981039346656037U;
  for (const char each : lines) {
    sum = (sum ^ static_cast<unsigned char>(each)) * 1099511628211U;
  }
  return lines + "end " + std::to_string(sum) + "\n";
}

/// `calls` like calls that take `time` in all, each after `operations` of `bytes` in all.
struct Work {
  CallKind kind;
  std::chrono::nanoseconds time;
  Count calls = 1;
  Count operations = 1;
  Count bytes = 8;
  std::optional<Count> owner = std::nullopt;
};

/// Of a rank that runs for a second, and sends to the next.
Profile profile_of(Count rank, Count ranks, const std::vector<Work>& works,
                   Dialect dialect = Dialect::native, const std::string& title = "window 'w'") {
  Recorder recorder;
  Log log{recorder};
  Clock::time_point now{1h};
  recorder.begin(rank, ranks, now);
  for (const Work& work : works) {
    for (Count call = 0; call < work.calls; ++call) {
      const Clock::time_point start = now;
      now += work.time / work.calls;
      log.record({work.kind,
                  start,
                  now,
                  {1, is_idle(work.kind) ? 0U : 1U, 0, 0, work.operations, work.bytes},
                  work.owner});
    }
  }
  WindowRow row;
  row.dialect = dialect;
  recorder.add_window(log, title, row, {{(rank + 1) % ranks, {1, 8}}});
  return recorder.finish(Clock::time_point{1h + 1s});
}

std::string advice_for(const Work& work, Dialect dialect = Dialect::native) {
  return advice_on(profile_of(0, 1, {work}, dialect));
}

TEST(ProfileFile, OfVersion1IsStillRead) {
  const Profile profile = from_text(version_1());
  EXPECT_EQ(profile.ranks, 3U);
  const WindowRow& table = profile.windows.at("window 'table'");
  EXPECT_EQ(table.costs[index_of(CallKind::flush)].time, 1205929U);
  EXPECT_EQ(table.sent.bytes, 120000U);
  EXPECT_EQ(table.batches.count, 9U);
  EXPECT_EQ(profile.cells.at({2, 0}).operations, 5000U);
  EXPECT_EQ(profile.locks.at({"window 'queue'", 2}).calls, 2U);
  EXPECT_EQ(profile.rows.at(1).issued.operations, 5000U);
  EXPECT_EQ(profile.busiest.size(), 3U);
  EXPECT_FALSE(profile.spans.empty());
  EXPECT_EQ(to_text(profile), version_1());
}

TEST(ProfileFile, OfALaterVersionIsRefused) {
  expect_error(ErrorCode::unsupported,
               "version 2 of the format, and this farside reads up to version 1",
               [] { (void)from_text("farside-profile 2\nanything\n"); });
}

TEST(ProfileFile, IsRefusedIfCutShortOrChangedAnywhere) {
  const std::string whole = to_text(profile_of(1, 4, {{CallKind::lock, 1ms, 1, 1, 8, 2}}));
  ASSERT_EQ(refusal_of(whole), "nothing");
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string changed = whole;
    changed[place] ^= 1;
    EXPECT_NE(refusal_of(changed), "nothing") << place;
    EXPECT_NE(refusal_of(whole.substr(0, place)), "nothing") << place;
  }
  EXPECT_EQ(refusal_of(whole.substr(0, 100)), "it is cut short: its last line is missing");
  EXPECT_EQ(refusal_of(whole + "\n"), "it is damaged: its checksum is wrong");
  EXPECT_EQ(refusal_of("<html>"), "it is not a profile of farside's");
}

TEST(ProfileFile, IsRefusedWithTheLineThatMakesNoSense) {
  for (const auto& [records, flaw] : std::vector<std::pair<std::string, std::string>>{
           {"", "2 does not describe the job"},
           {"job 0 1\n", "2 has an impossible number of ranks"},
           {"job 2 1\nflow 0 2 1 8\n", "3 names a rank that the job lacks"},
           {"job 2 1\nflow 0 1 -1 8\n", "3 lacks a number"},
           {"job 2 1\nflow 0 1 1 18446744073709551616\n", "3 lacks a number"},
           {"job 2 1\nflow 0 1 1 8 9\n", "3 is too long"},
           {"job 2 1\ncost nap 1 1 1 1 1 1 w\n", "3 has an unknown word"},
           {"job 2 1\nflow 0 1 1 8\nwarp 1\n", "4 starts with an unknown word"}}) {
    EXPECT_EQ(refusal_of(sealed(records)), "it is damaged: line " + flaw);
  }
}

TEST(ProfileFile, MayHaveItsBusiestRankLast) {
  const Profile profile =
      from_text(sealed("job 2 9\nbusy 0 9 1 flush 0 0 0 0 0 0 \nbusy 1 9 8 flush 0 0 0 0 0 0 \n"));
  EXPECT_EQ(profile.busiest.at(0).rank, 1U);
}

TEST(ProfileFile, KeepsANameOnOneLine) {
  const std::string name = "a\nend 1\n\x1b[2J\xff \xc3\xa9 " + std::string(1000, 'x');
  const Profile profile =
      from_text(to_text(profile_of(0, 1, {{CallKind::flush, 1ms}}, Dialect::native, name)));
  const std::string& title = *profile.spans.at(0).title;
  EXPECT_TRUE(title.starts_with("a\\x0aend 1\\x0a\\x1b[2J\\xff \xc3\xa9 xxx")) << title;
  EXPECT_EQ(title.size(), 200U);
  EXPECT_EQ(profile.windows.at(title).time(), 1'000'000U);
}

TEST(Timeline, LosesDetailButNoTimeOrCalls) {
  constexpr Count calls = 300'000;
  Timeline timeline{1000};
  for (Count call = 0; call < calls; ++call) {
    timeline.add({.thread = call % 3,
                  .start = call * 500,
                  .length = 100,
                  .time = 100,
                  .calls = 1,
                  .title = nullptr});
  }
  const std::vector<Span> spans = timeline.spans();
  EXPECT_LE(spans.size(), 1000U);
  EXPECT_GE(spans.size(), 300U);
  Span total;
  for (const Span& span : spans) {
    EXPECT_TRUE(span.thread != total.thread || span.start >= total.start);
    total = {0,
             span.thread,
             span.start + span.length,
             0,
             total.time + span.time,
             total.calls + span.calls,
             span.kind,
             false,
             nullptr};
  }
  EXPECT_EQ(total.calls, calls);
  EXPECT_EQ(total.time, calls * 100);
}

TEST(Profiles, StayBoundedInALargeJobWithManyWindows) {
  constexpr Count ranks = 10'000;
  Profile whole;
  whole.ranks = ranks;
  for (Count rank = 0; rank < ranks; ++rank) {
    whole.merge(profile_of(rank, ranks, {{CallKind::lock, 1ms, 1, 1, 8, rank}}, Dialect::native,
                           "window " + std::to_string(rank)));
  }
  EXPECT_LE(whole.rows.size(), Profile::most_rows);
  EXPECT_LE(whole.cells.size(), 2 * Profile::most_cells);
  EXPECT_LE(whole.windows.size(), 2 * Profile::most_titles);
  EXPECT_LE(whole.locks.size(), 2 * Profile::most_titles);
  EXPECT_EQ(whole.spans.size(), Profile::most_traced);
  EXPECT_EQ(whole.all_ranks().ranks, ranks);
  EXPECT_EQ(whole.all_ranks().served.operations, ranks);
  EXPECT_EQ(whole.all_windows().time(), ranks * 1'000'000);
}

TEST(Advice, NamesSingleGetsAndEachInterfacesRemedy) {
  const Work gets{CallKind::single_get, 920ms, 40'000};
  const std::string cause =
      "92% of the time went to 40,000 single gets on window 'w', a round trip each; ";
  EXPECT_EQ(advice_for(gets), cause + "use a list of locations, or gets into spans and one flush.");
  EXPECT_EQ(advice_for(gets, Dialect::mpi),
            cause + "issue many MPI_Get before one flush, or use an indexed datatype.");
  EXPECT_EQ(advice_for(gets, Dialect::openshmem),
            cause + "use shmem_get_nbi for many, and then one shmem_quiet.");
}

TEST(Advice, FitsEachCause) {
  for (const auto& [work, words] : std::vector<std::pair<Work, std::string>>{
           {{CallKind::flush, 50ms}, "Only 5% of the time went to waiting."},
           {{CallKind::single_put, 500ms, 100}, "flush once after many"},
           {{CallKind::single_atomic, 500ms, 100}, "accumulate where the old value is not needed"},
           {{CallKind::flush, 500ms, 100, 2, 16}, "issue more operations before each wait"},
           {{CallKind::flush, 500ms, 100, 1000, 8000}, "combine neighbouring elements"},
           {{CallKind::request, 500ms, 100, 1, 1 << 20}, "compute between starting a transfer"},
           {{CallKind::unlock, 500ms, 100}, "do more under each lock"},
           {{CallKind::lock, 500ms, 100, 0, 0, 7}, "most of it for that of rank 7"},
           {{CallKind::lock, 500ms, 10'000}, "use deferred locks"},
           {{CallKind::signal, 500ms, 100}, "signal sooner"},
           {{CallKind::window, 500ms, 100}, "keep windows and use them again"},
           {{CallKind::window, 500ms, 4}, "profile a longer run"},
           {{CallKind::barrier, 500ms, 10'000}, "synchronise less often"},
           {{CallKind::fence, 500ms, 10}, "the ranks come at different times"}}) {
    const std::string advice = advice_for(work);
    EXPECT_NE(advice.find(words), std::string::npos) << advice;
  }
}

TEST(Advice, LooksAtTheRankThatTheOthersWaitFor) {
  const auto with_rank_2 = [](const Work& work) {
    Profile whole = profile_of(2, 4, {work});
    for (const Count rank : {0U, 1U, 3U}) {
      whole.merge(profile_of(rank, 4, {{CallKind::barrier, 800ms}}));
    }
    return advice_on(whole);
  };
  const std::string lead = "60% of the time went to waiting for other ranks. Rank 2 is the busiest";
  EXPECT_EQ(with_rank_2({CallKind::flush, 1ms}),
            lead + ": it works for 1 s, and the average rank for 400 ms; spread the work more "
                   "evenly.");
  EXPECT_TRUE(with_rank_2({CallKind::single_get, 900ms, 100})
                  .starts_with(lead + ", and 90% of its time went to 100 single gets"));
}

} // namespace
} // namespace farside::profile
