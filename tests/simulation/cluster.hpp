#pragma once

// Many real ranks in one process.

#include "fabric.hpp"
#include "launcher.hpp"
#include "lookout.hpp"

#include "transport/platform.hpp"

#include <farside/farside.hpp>

#include <optional>
#include <string>

namespace farside::detail {
class Process;
}

namespace farside::simulation {

using Word = std::uint64_t;

enum class Placement : std::uint8_t { blocks, round_robin, random };

/// Each rank's node.
std::vector<int> place(int ranks, int per_node, Placement placement, std::uint64_t seed = 0);

struct Setup {
  std::uint64_t seed = 0;
  std::vector<int> nodes = {};
  Settings settings = {};
  Scheduler::Temper temper = {};
  Fabric::Nature fabric = {};
  int note_losses = 0;
};

class Cluster final : private transport::Platform {
public:
  /// What `Runtime` is to a program.
  class Member {
  public:
    /// Collective.
    explicit Member(Cluster& cluster);
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    /// Waits for no other rank, unless `shutdown` has.
    ~Member();

    [[nodiscard]] const Team& world() const noexcept { return *world_; }
    [[nodiscard]] Context context() const;
    [[nodiscard]] Stats stats() const;
    /// Waits for all ranks that live and have not ended, outside farside. It `polls` in any
    /// case if it has no progress thread.
    void meet(bool polls = false);
    /// Collective.
    void shutdown();

  private:
    Cluster& cluster_;
    std::shared_ptr<detail::Process> process_;
    std::optional<Team> world_;
    std::uint64_t meetings_ = 0;
  };

  explicit Cluster(Setup setup);

  [[nodiscard]] int size() const noexcept { return static_cast<int>(setup_.nodes.size()); }
  [[nodiscard]] const Setup& setup() const noexcept { return setup_; }

  /// Runs `program` on every rank, and condemns the run unless all have ended or died by then.
  void run(const std::function<void()>& program, Time limit);
  /// With `and_host`, all ranks of its node too, and in silence.
  void kill(int rank, bool and_host);

  Scheduler scheduler;
  Fabric fabric;
  Lookout lookout;
  Launcher launcher;

private:
  std::unique_ptr<transport::Backend> open_shm(const Settings& /*settings*/) override {
    return fabric.open(transport::Via::shm);
  }
  std::unique_ptr<transport::Backend>
  open_network(Transport /*which*/, const Settings& /*settings*/, transport::Job /*job*/) override {
    return fabric.open(transport::Via::network);
  }
  std::unique_ptr<transport::Watcher>
  start_watcher(std::chrono::milliseconds timeout,
                transport::Watcher::Callbacks callbacks) override {
    return lookout.start(timeout, std::move(callbacks));
  }

  void strike_off(int rank);
  void end_meeting_if_full();

  Setup setup_;
  std::set<int> running_;
  std::map<int, Fiber*> meeting_;
  std::uint64_t meetings_ = 0;
};

/// Runs `work` in a process of its own, which leaves nothing behind and may crash. Returns its
/// result, or nothing, and in `log` what it has printed.
std::optional<Bytes> isolate(const std::function<Bytes()>& work, std::string& log);

/// The same, but throws the log.
template <class Result> Result result_of(const std::function<Result()>& work) {
  std::string log;
  const auto bytes = isolate([&work] { return ByteWriter{}.value(work()).take(); }, log);
  if (!bytes) {
    fail(ErrorCode::system, log);
  }
  return ByteReader{*bytes}.value<Result>();
}

} // namespace farside::simulation
