#pragma once

#include "memory/shared_memory.hpp"
#include "team/agreement.hpp"
#include "team/barrier.hpp"
#include "team/collectives/split_barrier.hpp"
#include "team/courier.hpp"
#include "team/roster.hpp"
#include "team/spare.hpp"

#include <memory>
#include <optional>

namespace farside::detail {

class TeamState {
public:
  /// Keeps the engine alive. The team does not look into it.
  using KeepAlive = std::shared_ptr<void>;

  /// Local. The team is of no use until it is set up. `contact` is this process's, if other members
  /// may lack it.
  TeamState(KeepAlive keep_alive, transport::Engine& engine, team::Roster::Members members,
            Bytes contact);
  TeamState(const TeamState&) = delete;
  TeamState& operator=(const TeamState&) = delete;
  ~TeamState();

  /// Collective through these two, of which the first spans the roster's acquaintances.
  void set_up(const team::Allgather& with_acquaintances, const team::Auction& auction);
  /// Collective, once all ranks are known to be set up. Opens the connections of all later
  /// collectives, which therefore need no descriptor.
  void connect();

  [[nodiscard]] const KeepAlive& keep_alive() const noexcept { return keep_alive_; }
  [[nodiscard]] transport::Engine& engine() const noexcept { return engine_; }
  [[nodiscard]] const team::Roster& roster() const noexcept { return roster_; }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] team::Spare& spare() noexcept { return spare_; }

  /// The team's own collectives. They throw once the runtime has shut down.
  [[nodiscard]] team::Allgather among_all(const char* call) const;
  [[nodiscard]] team::Allgather within_node(const char* call) const;
  [[nodiscard]] team::Allreduce allreduce(const char* call) const;
  /// Every rank's record, all of one size, side by side.
  [[nodiscard]] Bytes gather(ByteSpan mine, const char* call) const;
  /// Concludes an agreement that has no records. In a team that is not large, that pairs with one
  /// which concludes by `among_all`.
  void conclude(team::Agreement& agreement, const char* call) const;
  void barrier(const char* call);
  [[nodiscard]] team::Relay& relay();
  [[nodiscard]] team::SplitBarrier& split_barrier();
  [[nodiscard]] std::shared_ptr<TeamState> split(int color, int key);
  [[nodiscard]] std::shared_ptr<TeamState> subset(std::span<const int> ranks, std::uint64_t tag);
  /// Collective. The same ranks as one node, if only the settings make them several. Else null.
  /// Their messages still go over the network, so it suits only windows that are wholly mapped.
  [[nodiscard]] std::shared_ptr<TeamState> as_one_node();

  /// Counts from 1, in step on all ranks. Added to the team's id, it gives a window's.
  std::uint64_t next_serial() noexcept { return ++serial_; }

private:
  void check_running() const;
  /// Local. Of the ranks here that are listed, in that order.
  [[nodiscard]] std::shared_ptr<TeamState> part(std::span<const int> ranks, bool as_one_node,
                                                std::uint64_t group) const;
  /// By letters of its own. `subject` may interrupt that.
  void set_up_part(const team::Subject& subject, const char* call);
  void meet_acquaintances(const std::vector<Bytes>& offers);
  /// Tells the other members of a part, which may have it, that this rank does not.
  void give_up() const;
  /// In step on all ranks.
  [[nodiscard]] std::uint64_t next_group(int color) noexcept;

  KeepAlive keep_alive_;
  transport::Engine& engine_;
  team::Roster roster_;
  Bytes contact_;
  team::Subject subject_;
  std::uint64_t id_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t parts_ = 0;
  Mapping words_;
  team::Spare spare_;
  std::optional<team::Courier> courier_;
  std::optional<team::Barrier> barrier_;
  std::optional<team::Relay> relay_;
  std::optional<team::SplitBarrier> split_barrier_;
  std::shared_ptr<TeamState> one_node_;
};

} // namespace farside::detail
