#pragma once

#include "profile/profile.hpp"

#include <unordered_map>

namespace farside::detail {

/// For the profile: what one port has sent, and to whom. Used under its worker's lock.
struct Flows {
  /// Where operations went: the number of the last batch that has any, and the most that one holds.
  struct Batch {
    std::uint64_t number;
    std::size_t room;
  };
  struct Flow {
    profile::Volume volume;
    std::uint64_t last_batch = 0;
  };

  /// `batch` is null if they went otherwise. For lack of memory it may count nothing.
  void add(int rank, std::size_t each, std::size_t count, const Batch* batch) noexcept;

  std::unordered_map<int, Flow> by_rank;
  profile::Sizes sizes;
  profile::Batches batches;
};

} // namespace farside::detail
