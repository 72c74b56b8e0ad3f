#pragma once

#include "team/courier.hpp"

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

namespace farside::team {

/// Something that one rank does, and that the others in a barrier have to know. All zeros for none.
struct alignas(8) Deed {
  enum class Kind : std::int32_t { none, is_lost, frees, shuts_down };

  Kind kind;
  std::int32_t rank;

  explicit operator bool() const noexcept { return kind != Kind::none; }
};

/// In a node's shared memory. All zeros at first.
struct alignas(64) BarrierWords {
  std::atomic<std::uint64_t> arrivals;
  /// A rank that comes for the last time says so before it arrives: at which pass, and how.
  std::atomic<std::uint64_t> last_pass;
  std::atomic<std::uint64_t> partings;
  std::atomic<Deed> first_parting;
  /// The barriers that the node's leader has seen through with the other nodes.
  alignas(64) std::atomic<std::uint64_t> released;
  /// A loss, or a parting that met another call. From then on nobody arrives, or a later barrier's
  /// arrivals would pass for the missing one.
  std::atomic<Deed> broken_by;
};

/// Through shared memory within a node, then in log steps between the nodes' leaders.
class Barrier {
public:
  /// `usual_call` names the call that passes it without parting.
  Barrier(const Courier& courier, BarrierWords& words, const char* usual_call = "fence") noexcept
      : courier_{courier}, words_{words}, usual_call_{usual_call} {}

  /// The calls "free" and "shutdown" come once and last, and pair only with each other. Throws
  /// `synchronization` if one meets another call, and `peer_failed` for a lost rank. So does every
  /// later call.
  void pass(const char* call) {
    const std::string_view name = call;
    pass(call, name == "free"       ? Deed::Kind::frees
               : name == "shutdown" ? Deed::Kind::shuts_down
                                    : Deed::Kind::none);
  }

  /// Has the next pass fail on all ranks, as it would if that one were lost to all.
  void break_for(int lost) noexcept { break_for({Deed::Kind::is_lost, lost}); }

private:
  /// What the ranks heard from so far are doing.
  struct Tally {
    Deed loss;
    Deed parting;
    std::int64_t some_stay; ///< wide enough to leave no padding to send

    [[nodiscard]] Deed breach() const noexcept {
      return parting && some_stay != 0 ? parting : loss;
    }
  };

  void pass(const char* call, Deed::Kind kind);
  // A fence within a node costs little more than these calls would, so its steps are inlined.
  [[gnu::noinline]] void part(const char* call, Deed::Kind kind);
  [[gnu::always_inline]] inline void meet(const char* call, Parting* parting);
  /// These return what breaks the barrier, if anything does. `parting` is null in the usual call.
  [[gnu::always_inline]] inline Deed within_node(const char* call, Parting* parting);
  Deed await(const std::atomic<std::uint64_t>& word, std::uint64_t value, const char* call,
             Parting* parting);
  Deed between_nodes(Deed breach, const char* call, Parting* parting);
  [[nodiscard]] Deed parting_in_this_pass() const noexcept;
  void break_for(Deed breach) noexcept;
  [[noreturn]] void fail_for(Deed breach, const char* call);

  const Courier& courier_;
  BarrierWords& words_;
  const char* usual_call_;
  std::uint64_t passes_ = 0;
  Deed breach_{}; ///< after one, the letters of the nodes are out of step
};

} // namespace farside::team
