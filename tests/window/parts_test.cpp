// Parts of a window and of its locks, each made alone.

#include "core/expect_error.hpp"
#include "sync/lock/arbiter.hpp"
#include "sync/lock/contender.hpp"
#include "window/health.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

namespace farside::sync {
namespace {

class Tickets : public testing::Test {
protected:
  Tickets() { permit.grant(0); }
  Contender contender(LockKind kind, int rank) {
    return {lock, permit, claims.at(static_cast<std::size_t>(rank)), kind, rank};
  }

  LockWords lock{};
  std::atomic<std::uint64_t> word = 0;
  Permit permit{word};
  std::array<LockClaim, 4> claims{};
};

TEST_F(Tickets, LetRanksInAsTheyCameButALockAllPass) {
  Contender writer = contender(LockKind::exclusive, 1);
  Contender late_reader = contender(LockKind::shared, 2);
  EXPECT_EQ(contender(LockKind::shared, 0).attempt(), Attempt::entered);
  EXPECT_EQ(writer.attempt(), Attempt::waits);
  EXPECT_EQ(late_reader.attempt(), Attempt::waits);
  EXPECT_EQ(contender(LockKind::part_of_all, 3).attempt(), Attempt::entered);

  leave_shared(lock, claims[0]);
  leave_shared(lock, claims[3]);
  EXPECT_EQ(late_reader.attempt(), Attempt::waits);
  EXPECT_EQ(writer.attempt(), Attempt::entered);
  EXPECT_EQ(writer_of(lock), 1);
  leave_exclusive(lock);
  EXPECT_EQ(late_reader.attempt(), Attempt::entered);
  EXPECT_FALSE(has_queue(lock));
}

TEST_F(Tickets, AreGivenUpByAWriterWhosePermitIsWithdrawn) {
  Contender writer = contender(LockKind::exclusive, 1);
  EXPECT_EQ(contender(LockKind::shared, 0).attempt(), Attempt::entered);
  EXPECT_EQ(writer.attempt(), Attempt::waits);
  permit.withdraw(1);
  EXPECT_EQ(writer.attempt(), Attempt::needs_permit);
  EXPECT_FALSE(has_queue(lock));
  EXPECT_EQ(claims[1].tickets, 0);
}

TEST_F(Tickets, EndAtAPoisonedLock) {
  Contender reader = contender(LockKind::shared, 1);
  EXPECT_EQ(contender(LockKind::exclusive, 0).attempt(), Attempt::entered);
  EXPECT_EQ(reader.attempt(), Attempt::waits);
  poison(lock, 0);
  EXPECT_EQ(reader.attempt(), Attempt::poisoned);
}

TEST_F(Tickets, IgnoreAPermitThatALockAllHasOvertaken) {
  permit.withdraw(5);
  permit.grant(4);
  EXPECT_FALSE(permit.holds());
  permit.grant(5);
  EXPECT_TRUE(permit.holds());
}

TEST(Arbiter, HasOneRankWithdrawEachPermitOnce) {
  constexpr int nodes = 30;
  Arbiter arbiter{nodes};
  std::vector<int> withdrawn;
  for (Ruling ruling = arbiter.claim_all(7); !ruling.permits().empty();
       ruling = arbiter.permits_taken(7, ruling.node_count)) {
    EXPECT_EQ(arbiter.claim_all(8).obstacle, 7);
    withdrawn.insert(withdrawn.end(), ruling.permits().begin(), ruling.permits().end());
  }
  std::vector<int> all(nodes);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(withdrawn, all);

  const Ruling second = arbiter.claim_all(8);
  EXPECT_TRUE(second.granted != 0 && second.permits().empty());
  arbiter.release_all(7);
  EXPECT_EQ(arbiter.ask_permit(3).obstacle, 8);
  arbiter.release_all(8);
  EXPECT_EQ(arbiter.ask_permit(3).generation, second.generation);
}

TEST(Arbiter, KeepsThePermitsThatALockAllGaveUpOn) {
  Arbiter arbiter{2};
  EXPECT_EQ(arbiter.claim_all(0).node_count, 2);
  arbiter.release_all(0);
  EXPECT_EQ(arbiter.claim_all(1).node_count, 2);
}

bool has_direct(const detail::DirectPort& port, int rank) {
  return detail::access_direct(port, rank, 0, 8, [](const detail::DirectSegment&) { return true; });
}

TEST(DirectTables, TakeAPageForEachRankOfTheNodeHoweverFarApart) {
  constexpr int node = 64;
  constexpr int stride = 1600; // round-robin, in a team of 102,400
  std::array<std::byte, 8> memory{};
  AtomicControl control{};
  detail::Segments segments;
  for (int index = 0; index != node; ++index) {
    detail::Segment& segment = segments.nearby.emplace_back();
    segment.rank = index * stride;
    segment.memory = memory;
    segment.mapped = true;
    segment.atomics = {control, {}};
  }
  segments.index_nearby();
  detail::FastPaths fast_paths{segments, false};
  detail::DirectPort port;
  fast_paths.serve(port);
  const detail::DirectSegment* const first = port.segments;
  ASSERT_NE(first, nullptr);
  const auto page = static_cast<std::size_t>(::getpagesize());
  std::vector<unsigned char> pages(sizeof *first * (node - 1) * stride / page + 1);
  ASSERT_EQ(::mincore(const_cast<detail::DirectSegment*>(first), pages.size() * page, pages.data()),
            0);
  EXPECT_LE(std::ranges::count(pages, 1), 2 * node);
  for (int rank = 0; rank != node * stride; ++rank) {
    ASSERT_EQ(has_direct(port, rank), rank % stride == 0) << rank;
    ASSERT_EQ(segments.find(rank) != nullptr, rank % stride == 0) << rank;
  }
}

/// A window of one rank, less all that moves data.
class WindowHealth : public testing::Test {
protected:
  WindowHealth() { fast_paths.serve(port); }

  static detail::Segments segments_of(std::span<std::byte> memory, AtomicControl& control) {
    detail::Segments made;
    detail::Segment& only = made.nearby.emplace_back();
    only.memory = memory;
    only.mapped = true;
    only.atomics = {control, {}};
    made.index_nearby();
    return made;
  }
  static team::Roster::Members one_of(transport::Peers& peers) {
    peers.of(1).neighbor.emplace(announcement_file());
    return {.ids = {1}, .nodes = {0}};
  }
  [[nodiscard]] bool is_direct() const { return has_direct(port, 0); }

  std::array<std::byte, 8> memory{};
  AtomicControl control{};
  detail::Segments segments = segments_of(memory, control);
  detail::FastPaths fast_paths{segments, false};
  detail::DirectPort port;
  transport::Peers peers;
  team::Roster roster{peers, one_of(peers)};
  std::atomic<std::int32_t> revoked_by = 0;
  int cancellations = 0;
  detail::Health health{"window 'w'", roster, revoked_by, fast_paths, [this] { ++cancellations; }};
};

TEST_F(WindowHealth, ShutsTheDirectPathAndCancelsBeforeItReportsARevocation) {
  health.check_usable();
  EXPECT_TRUE(is_direct());
  revoked_by = 1; // as a neighbour would
  expect_error(ErrorCode::revoked, "window 'w' was revoked by rank 0",
               [&] { health.check_usable(); });
  EXPECT_FALSE(is_direct());
  EXPECT_EQ(cancellations, 1);
}

TEST_F(WindowHealth, ThrowsAKeptErrorOnceFromTheNextFlush) {
  health.keep({ErrorCode::out_of_range, "first"});
  health.keep({ErrorCode::out_of_range, "second"});
  EXPECT_NE(port.attention, 0U);
  expect_error(ErrorCode::out_of_range, "first", [&] { health.throw_kept(); });
  EXPECT_NO_THROW(health.throw_kept());
}

TEST_F(WindowHealth, OpensARestrictedSegmentOnlyOnceItIsAdmitted) {
  const std::uint64_t epoch = fast_paths.epoch();
  fast_paths.restrict(true);
  EXPECT_NE(fast_paths.epoch(), epoch);
  EXPECT_FALSE(is_direct());
  fast_paths.admit(0);
  EXPECT_TRUE(is_direct());
}

} // namespace
} // namespace farside::sync
