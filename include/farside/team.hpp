#pragma once

#include <farside/element.hpp>
#include <farside/error.hpp>
#include <farside/export.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <numeric>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace farside {

namespace detail {
class TeamState;
struct Access;

/// A span, vector or array whose elements can be sent as they are.
template <class Range>
concept Buffer = std::ranges::contiguous_range<Range> &&
    std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;
template <class Range> using ValueOf = std::ranges::range_value_t<Range>;
template <class Range> using SourceFor = std::span<const ValueOf<Range>>;
template <class T>
concept Single = std::is_trivially_copyable_v<T> && !std::ranges::range<T>;

template <class Range> std::span<std::byte> writable(Range& range) noexcept {
  return std::as_writable_bytes(std::span<ValueOf<Range>>{range});
}
} // namespace detail

/// A barrier that this rank has entered. Once it has ended or failed, this is empty.
class FARSIDE_API PendingBarrier {
public:
  PendingBarrier() = default;
  PendingBarrier(PendingBarrier&&) noexcept = default;
  PendingBarrier& operator=(PendingBarrier&& other) noexcept {
    PendingBarrier old{std::move(other)};
    std::swap(team_, old.team_);
    std::swap(number_, old.number_);
    return *this;
  }
  PendingBarrier(const PendingBarrier&) = delete;
  PendingBarrier& operator=(const PendingBarrier&) = delete;
  /// Waits, since other ranks may need this one's help, unless an exception unwinds.
  ~PendingBarrier();

  /// Makes progress once. True when every rank has entered.
  [[nodiscard]] bool test();
  void wait();

private:
  friend class Team;
  PendingBarrier(std::shared_ptr<detail::TeamState> team, std::uint64_t number) noexcept
      : team_{std::move(team)}, number_{number} {}

  std::shared_ptr<detail::TeamState> team_;
  std::uint64_t number_ = 0;
};

/// What a rank has got from an alltoallv.
template <class T> struct Received {
  std::vector<T> values;           ///< in the order of their senders
  std::vector<std::size_t> counts; ///< by sender
};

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
  /// A rank that is known to be lost, or `no_rank`. For a program that polls instead of waiting:
  /// it has all ranks watched, so a death shows at a later call.
  [[nodiscard]] int find_lost() const;

  /// Collective. Orders loads and stores, but completes no operation: see `fence` for that.
  void barrier() const;
  /// The same without waiting. It pairs only with the other ranks' `start_barrier`.
  [[nodiscard]] PendingBarrier start_barrier() const;

  /// Collective. Ranks of one colour form a team, ordered by `key` and then by rank.
  [[nodiscard]] Team split(int color, int key = 0) const;
  [[nodiscard]] Team split_by_node() const;
  /// A rank that is not bound to one NUMA domain joins the other such ranks of its node.
  [[nodiscard]] Team split_by_numa() const;
  /// Collective among `ranks` alone, which include the caller: they form a team in that order.
  /// Threads that do this at once with the same ranks need different tags.
  [[nodiscard]] Team subset(std::span<const int> ranks, std::uint64_t tag = 0) const;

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

  // Collective reductions, of one value or element by element. The source and the result may be the
  // same. Equal inputs on an equal team give equal bits, in every run.

  /// Every rank gets the same bits, in floating point too.
  template <Op op, detail::Single T> [[nodiscard]] T allreduce(OpTag<op> tag, T value) const {
    T result{};
    allreduce(tag, {&value, 1}, std::span{&result, 1});
    return result;
  }
  template <Op op, detail::Buffer Result>
  void allreduce(OpTag<op> /*op*/, detail::SourceFor<Result> source, Result&& result) const {
    allreduce_bytes(op, element_type_of<detail::ValueOf<Result>, op>(), std::as_bytes(source),
                    detail::writable(result));
  }
  /// Only `root` gets the result. Elsewhere it is not touched, and a single one is zero.
  template <Op op, detail::Single T>
  [[nodiscard]] T reduce(OpTag<op> tag, T value, int root) const {
    T result{};
    reduce(tag, {&value, 1}, std::span{&result, 1}, root);
    return result;
  }
  template <Op op, detail::Buffer Result>
  void reduce(OpTag<op> /*op*/, detail::SourceFor<Result> source, Result&& result, int root) const {
    reduce_bytes(op, element_type_of<detail::ValueOf<Result>, op>(), std::as_bytes(source),
                 detail::writable(result), root);
  }
  /// Over the ranks up to the caller.
  template <Op op, detail::Single T> [[nodiscard]] T scan(OpTag<op> tag, T value) const {
    T result{};
    scan(tag, {&value, 1}, std::span{&result, 1});
    return result;
  }
  template <Op op, detail::Buffer Result>
  void scan(OpTag<op> /*op*/, detail::SourceFor<Result> source, Result&& result) const {
    scan_bytes(op, element_type_of<detail::ValueOf<Result>, op>(), std::as_bytes(source),
               detail::writable(result));
  }
  /// Over those before it. On rank 0 the result is not touched, and a single one is zero.
  template <Op op, detail::Single T> [[nodiscard]] T exclusive_scan(OpTag<op> tag, T value) const {
    T result{};
    exclusive_scan(tag, {&value, 1}, std::span{&result, 1});
    return result;
  }
  template <Op op, detail::Buffer Result>
  void exclusive_scan(OpTag<op> /*op*/, detail::SourceFor<Result> source, Result&& result) const {
    exclusive_scan_bytes(op, element_type_of<detail::ValueOf<Result>, op>(), std::as_bytes(source),
                         detail::writable(result));
  }

  /// Collective. Every rank gets what `root` has.
  template <detail::Single T> [[nodiscard]] T broadcast(T value, int root) const {
    broadcast(std::span{&value, 1}, root);
    return value;
  }
  template <detail::Buffer Data> void broadcast(Data&& data, int root) const {
    broadcast_bytes(detail::writable(data), root);
  }

  using Counts = std::span<const std::size_t>;

  /// Collective. `result` gets every rank's `mine`, in rank order. All give the same `counts`.
  template <detail::Buffer Result>
  void allgatherv(detail::SourceFor<Result> mine, Result&& result, Counts counts) const {
    allgatherv_bytes(std::as_bytes(mine), detail::writable(result), counts,
                     sizeof(detail::ValueOf<Result>));
  }
  /// Collective. `source` has an equal block for each rank, and `result` gets one from each.
  template <detail::Buffer Result>
  void alltoall(detail::SourceFor<Result> source, Result&& result) const {
    alltoall_bytes(std::as_bytes(source), detail::writable(result),
                   sizeof(detail::ValueOf<Result>));
  }
  /// The same with a count of elements for each block. The blocks follow one another.
  template <detail::Buffer Result>
  void alltoallv(detail::SourceFor<Result> source, Counts sent, Result&& result,
                 Counts received) const {
    alltoallv_bytes(std::as_bytes(source), sent, detail::writable(result), received,
                    sizeof(detail::ValueOf<Result>));
  }
  /// The same for ranks that do not know how much they will get, at the cost of one more exchange.
  template <detail::Buffer Source>
  [[nodiscard]] Received<detail::ValueOf<Source>> alltoallv(const Source& source,
                                                            Counts sent) const {
    Received<detail::ValueOf<Source>> got;
    alltoallv_bytes(std::as_bytes(detail::SourceFor<Source>{source}), sent,
                    sizeof(detail::ValueOf<Source>), [&got](Counts counts) {
                      got.counts.assign(counts.begin(), counts.end());
                      got.values.resize(std::reduce(counts.begin(), counts.end()));
                      return detail::writable(got.values);
                    });
    return got;
  }

  // The same calls in bytes.
  void allreduce_bytes(Op op, ElementType type, std::span<const std::byte> source,
                       std::span<std::byte> result) const;
  void reduce_bytes(Op op, ElementType type, std::span<const std::byte> source,
                    std::span<std::byte> result, int root) const;
  void scan_bytes(Op op, ElementType type, std::span<const std::byte> source,
                  std::span<std::byte> result) const;
  void exclusive_scan_bytes(Op op, ElementType type, std::span<const std::byte> source,
                            std::span<std::byte> result) const;
  void broadcast_bytes(std::span<std::byte> data, int root) const;
  void allgatherv_bytes(std::span<const std::byte> mine, std::span<std::byte> result, Counts counts,
                        std::size_t element_bytes) const;
  void alltoall_bytes(std::span<const std::byte> source, std::span<std::byte> result,
                      std::size_t element_bytes) const;
  void alltoallv_bytes(std::span<const std::byte> source, Counts sent, std::span<std::byte> result,
                       Counts received, std::size_t element_bytes) const;
  /// `make_room` hears the counts, and returns the result.
  void alltoallv_bytes(std::span<const std::byte> source, Counts sent, std::size_t element_bytes,
                       const std::function<std::span<std::byte>(Counts)>& make_room) const;

  /// Collective. Runs `work` here. If it throws on any rank, every rank throws the same Error,
  /// which names the lowest such rank, `step` and the cause.
  void agree(std::string_view step, const std::function<void()>& work) const;
  /// Takes this rank's place in a reduction, broadcast, allgatherv or alltoall that the others
  /// call, and makes it throw `reason` on every rank.
  [[noreturn]] void veto(const Error& reason) const;

private:
  friend struct detail::Access;
  explicit Team(std::shared_ptr<detail::TeamState> state) noexcept : state_{std::move(state)} {}
  std::shared_ptr<detail::TeamState> state_;
};

} // namespace farside
