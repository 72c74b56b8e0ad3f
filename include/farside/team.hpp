#pragma once

#include <farside/export.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace farside {

namespace detail {
class TeamState;
struct Access;
} // namespace detail

/// An ordered set of ranks. Copies refer to the same team, and dropping one is local.
///
/// Every rank makes a team's collective calls, window creation included, in the same order, so
/// two threads must not be inside them for one team at once.
class FARSIDE_API Team {
public:
  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int size() const noexcept;
  /// A node is a set of ranks that can share memory. Nodes count from 0.
  [[nodiscard]] int node_count() const noexcept;
  [[nodiscard]] int node_of(int rank) const;

  /// Collective. Orders loads and stores, but completes no operation: see `fence` for that.
  void barrier() const;

  /// Collective. Ranks of one colour form a team, ordered by `key` and then by rank.
  [[nodiscard]] Team split(int color, int key = 0) const;
  [[nodiscard]] Team split_by_node() const;
  /// A rank that is not bound to one NUMA domain joins the other such ranks of its node.
  [[nodiscard]] Team split_by_numa() const;

  /// Collective. Every rank's value, in rank order.
  template <class T> [[nodiscard]] std::vector<T> allgather(const T& value) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>,
                  "farside: allgather needs a trivially copyable type other than bool");
    std::vector<T> all = [&] {
      try {
        return std::vector<T>(static_cast<std::size_t>(size()), value);
      } catch (const std::bad_alloc&) {
        agree("allocating the result of allgather", [] { throw; }); // meets the others' call
        throw;
      }
    }();
    allgather_bytes(std::as_bytes(std::span{&value, 1}), std::as_writable_bytes(std::span{all}));
    return all;
  }
  /// Collective. `mine` has one size on every rank, and `all` is `size()` times that.
  void allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const;

  /// Collective. Runs `work` here. If it throws on any rank, every rank throws the same Error,
  /// which names the lowest such rank, `step` and the cause.
  void agree(std::string_view step, const std::function<void()>& work) const;

private:
  friend struct detail::Access;
  explicit Team(std::shared_ptr<detail::TeamState> state) noexcept : state_{std::move(state)} {}
  std::shared_ptr<detail::TeamState> state_;
};

} // namespace farside
