#include "core/expect_error.hpp"
#include "processes.hpp"

#include "core/os/proc.hpp"
#include "memory/headroom.hpp"
#include "memory/shared_memory.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <algorithm>
#include <fstream>

namespace farside::test {
namespace {

std::size_t mapping_count() { return split(read_text("/proc/self/maps"), '\n').size(); }

TEST(SharedMemory, IsPrivateAndSparseUntilReserved) {
  const Descriptor file = create_shared_file("test", 8 * mebibyte);
  EXPECT_EQ(status_of(file).st_mode & 0777, 0600U);
  EXPECT_EQ(committed(file), 0U);
  reserve(file, 2 * mebibyte, 4 * mebibyte);
  EXPECT_EQ(committed(file), 4 * mebibyte);
  discard({Mapping{file, 2 * mebibyte, 2 * mebibyte}.data(), 2 * mebibyte});
  EXPECT_EQ(committed(file), 2 * mebibyte);
}

TEST(SharedMemory, AnotherProcessMapsAnyOffset) {
  const Descriptor file = create_shared_file("test", 3 * page_size());
  const Mapping whole{file, 0, 3 * page_size()};
  const FileHandle handle = handle_of(file);
  in_child([&] {
    const Mapping part{open_handle(handle, O_RDWR), page_size() + 5, page_size()};
    part.data()[0] = std::byte{1};
    part.data()[part.size() - 1] = std::byte{2};
  });
  EXPECT_EQ(whole.data()[page_size() + 5], std::byte{1});
  EXPECT_EQ(whole.data()[2 * page_size() + 4], std::byte{2});
}

TEST(SharedMemory, ADisconnectedMappingNoLongerWritesToTheFile) {
  const Descriptor file = create_shared_file("test", 2 * page_size());
  const Mapping whole{file, 0, 2 * page_size()};
  const Mapping part{file, page_size() - 1, 2};
  std::fill_n(part.data(), 2, std::byte{1});
  ASSERT_TRUE(part.disconnect() && part.disconnect() && Mapping{}.disconnect());
  std::fill_n(part.data(), 2, std::byte{2});
  EXPECT_EQ(std::count(whole.data(), whole.data() + whole.size(), std::byte{1}), 2);
}

TEST(SharedMemory, AlignedMappingsLeaveNothingBehind) {
  const Descriptor file = create_shared_file("test", mebibyte);
  const std::size_t before = mapping_count();
  for (std::size_t round = 0; round < 200; ++round) {
    const std::size_t alignment = std::size_t{1} << (round % 26);
    Mapping mapping;
    mapping = Mapping{file, 7, 5000, alignment};
    EXPECT_EQ((reinterpret_cast<std::uintptr_t>(mapping.data()) - 7) % alignment, 0U);
  }
  EXPECT_LT(mapping_count(), before + 20); // an allocator may have added a few
  EXPECT_EQ(Mapping(file, 0, 0).data(), nullptr);
}

TEST(SharedMemory, AHandleToAClosedOrReplacedFileIsGone) {
  Descriptor file = create_shared_file("test", 1);
  const FileHandle handle = handle_of(file);
  EXPECT_FALSE(is_gone(handle));
  file = {};
  EXPECT_TRUE(is_gone(handle));
  file = create_shared_file("later", 1);
  ASSERT_EQ(file.get(), handle.fd);
  EXPECT_TRUE(is_gone(handle));
  expect_error(ErrorCode::peer_failed, "no longer holds", [&] { open_handle(handle, O_RDWR); });
}

TEST(SharedMemory, AnUnreapedProcessIsGoneForAnOrdinaryUser) {
  in_child([] {
    become_ordinary_user();
    const Child owner{[](const Line& parent) {
      const Descriptor file = create_shared_file("test", 1);
      parent.tell(ByteWriter{}.value(handle_of(file)).take());
      parent.hear();
    }};
    const auto handle = ByteReader{owner.line.hear()}.value<FileHandle>();
    owner.stop();
    EXPECT_TRUE(open_handle(handle, O_RDWR));
    EXPECT_EQ(life_of(owner.pid()), Life::running);
    owner.kill();
    EXPECT_EQ(life_of(owner.pid()), Life::ended);
    expect_error(ErrorCode::peer_failed, "has ended", [&] { open_handle(handle, O_RDWR); });
  });
}

TEST(SharedMemory, LimitsGiveErrorsWithARemedy) {
  in_child([] {
    const rlimit file_size{mebibyte, mebibyte};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &file_size), 0);
    reserve(create_shared_file("test", mebibyte), 0, mebibyte);
    expect_error(ErrorCode::out_of_memory, "ulimit -f",
                 [] { create_shared_file("test", mebibyte + 1); });
  });
  const Descriptor file = create_shared_file("test", 1);
  expect_error(ErrorCode::out_of_memory, "any machine", [] { create_shared_file("test", ~0UL); });
  expect_error(ErrorCode::out_of_memory, "cannot map", [&] { Mapping(file, 1, ~0UL); });
  expect_error(ErrorCode::out_of_memory, "cannot map", [&] { Mapping(file, 0, 1UL << 60); });
  check_memory_available(2 * mebibyte);
  expect_error(ErrorCode::out_of_memory, "1125899906842624 bytes are needed",
               [] { check_memory_available(1UL << 50); });
}

TEST(SharedMemory, ReservingFinishesUnderAProfilersTimer) {
  in_child([] {
    std::signal(SIGALRM, [](int) {});
    const itimerval every_millisecond{{0, 1000}, {0, 1000}};
    ASSERT_EQ(setitimer(ITIMER_REAL, &every_millisecond, nullptr), 0);
    const Descriptor file = create_shared_file("test", 128 * mebibyte);
    reserve(file, 0, 128 * mebibyte);
    EXPECT_EQ(committed(file), 128 * mebibyte);
  });
}

/// A made-up /proc and /sys, of a machine with 1,024,000 bytes free.
class Gauge : public testing::Test {
protected:
  Gauge() { write("/proc/meminfo", "MemTotal: 9000 kB\nMemFree: 5 kB\nMemAvailable:   1000 kB\n"); }
  ~Gauge() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path{root + path}.parent_path());
    std::ofstream{root + path} << content;
  }
  void expect(std::uint64_t bytes, const std::string& folder) const {
    const Headroom headroom = MemoryGauge{root}.read();
    EXPECT_EQ(headroom.bytes, bytes);
    EXPECT_EQ(headroom.limiter, folder.empty() ? "this machine" : "the cgroup " + root + folder);
  }

  const std::string root = testing::TempDir() + "farside-gauge-" + std::to_string(getpid());
};

TEST_F(Gauge, TakesTheTightestLevelOfVersion2AndCountsCacheAsFree) {
  write("/proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  write("/proc/self/cgroup", "0::/job/step\n");
  write("/cg/job/step/memory.max", "max\n");
  expect(1024000, "");
  write("/cg/job/memory.max", "5000\n");
  write("/cg/job/memory.current", "4900\n");
  write("/cg/job/memory.stat", "anon 9\nfile 4000\ninactive_file 700\nactive_file 20\n");
  expect(820, "/cg/job");
  write("/cg/job/step/memory.max", "100\n");
  write("/cg/job/step/memory.current", "150\n");
  expect(0, "/cg/job/step");
}

TEST_F(Gauge, FindsVersion1InsideAContainer) {
  write("/proc/self/mountinfo", "31 24 0:27 /box /cg/cpu rw - cgroup cgroup rw,cpu\n"
                                "32 24 0:28 /box /cg/memory rw - cgroup cgroup rw,memory\n");
  write("/proc/self/cgroup", "5:cpu:/box/other\n4:memory:/box/job\n0::/\n");
  write("/cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  expect(1024000, "");
  write("/cg/memory/job/memory.limit_in_bytes", "8000\n");
  write("/cg/memory/job/memory.usage_in_bytes", "7000\n");
  write("/cg/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  expect(1300, "/cg/memory/job");
}

} // namespace
} // namespace farside::test
