#pragma once

// One constructor of a datatype, as MPI's decoding calls give it.

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace farside::mpi {

/// A datatype's handle, and what the host says of it at no cost.
class HostType {
public:
  /// If `owned`, a derived type is freed with this. Open MPI's are copies of a whole description,
  /// so none should be kept for longer than it is needed.
  HostType(MPI_Datatype handle, bool owned);
  HostType(HostType&& other) noexcept
      : handle_{other.handle_}, combiner_{other.combiner_}, owned_{std::exchange(other.owned_,
                                                                                 false)} {}
  HostType& operator=(HostType&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(combiner_, other.combiner_);
    std::swap(owned_, other.owned_);
    return *this;
  }
  HostType(const HostType&) = delete;
  HostType& operator=(const HostType&) = delete;
  ~HostType();

  [[nodiscard]] MPI_Datatype handle() const noexcept { return handle_; }
  [[nodiscard]] int combiner() const noexcept { return combiner_; }
  [[nodiscard]] bool is_predefined() const noexcept;
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::int64_t extent() const;
  /// The same wherever one type occurs within another. 0 if the host does not tell.
  [[nodiscard]] std::uintptr_t identity() const noexcept;

private:
  MPI_Datatype handle_;
  int combiner_;
  bool owned_;
};

using Numbers = std::span<const std::int64_t>;

/// The arguments that a type's constructor was given.
class Arguments {
public:
  explicit Arguments(HostType type);

  /// These take the numbers in the order of the constructor's parameters.
  std::int64_t next() { return numbers_.at(taken_++); }
  Numbers next(std::size_t count) {
    taken_ += count;
    return Numbers{numbers_}.subspan(taken_ - count, count);
  }
  HostType take_type(std::size_t index) { return std::move(types_.at(index)); }

private:
  std::vector<std::int64_t> numbers_;
  std::size_t taken_ = 0;
  std::vector<HostType> types_;
};

} // namespace farside::mpi
