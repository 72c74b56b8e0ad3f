#pragma once

#include "memory/shared_memory.hpp"
#include "team/agreement.hpp"
#include "team/barrier.hpp"
#include "team/courier.hpp"
#include "team/roster.hpp"
#include "team/spare.hpp"

#include <memory>
#include <optional>

namespace farside::detail {

class Process;

class TeamState final : public sync::Subject {
public:
  /// Collective through `allgather`, which spans exactly the roster. `process` owns `engine`.
  TeamState(std::shared_ptr<Process> process, transport::Engine& engine, sync::Roster roster,
            const sync::Allgather& allgather);
  TeamState(const TeamState&) = delete;
  TeamState& operator=(const TeamState&) = delete;
  ~TeamState() = default;

  [[nodiscard]] const std::shared_ptr<Process>& process() const noexcept { return process_; }
  [[nodiscard]] transport::Engine& engine() const noexcept { return engine_; }
  [[nodiscard]] const sync::Roster& roster() const noexcept { return roster_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] sync::Spare& spare() noexcept { return spare_; }
  [[nodiscard]] std::string title() const override;

  /// The team's own collectives. They throw once the runtime has shut down.
  [[nodiscard]] sync::Allgather among_all(const char* call) const;
  [[nodiscard]] sync::Allgather within_node(const char* call) const;
  void barrier(const char* call);
  [[nodiscard]] std::shared_ptr<TeamState> split(int color, int key);
  /// Collective. The same ranks as one node, if only the settings make them several. Else null.
  /// Their messages still go over the network, so it suits only windows that are wholly mapped.
  [[nodiscard]] std::shared_ptr<TeamState> as_one_node();

  /// Counts from 1, in step on all ranks. Added to the team's id, it gives a window's.
  std::uint64_t next_serial() noexcept { return ++serial_; }

private:
  void check_running() const;

  std::shared_ptr<Process> process_;
  transport::Engine& engine_;
  sync::Roster roster_;
  std::uint64_t id_ = 0;
  std::uint64_t serial_ = 0;
  Mapping words_;
  sync::Spare spare_;
  std::optional<sync::Courier> courier_;
  std::optional<sync::Barrier> barrier_;
  std::shared_ptr<TeamState> one_node_;
};

} // namespace farside::detail
