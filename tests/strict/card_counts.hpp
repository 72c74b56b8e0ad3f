#pragma once

// What a piece of work costs on the test provider "card" (see docs/testing.md).

#include <dlfcn.h>

#include <cstdint>
#include <functional>
#include <ostream>
#include <stdexcept>

namespace farside::test {

/// All are of the calling process: every thread's posts count, the progress thread's too, and so do
/// those to the process itself.
///
/// `writes`, `reads`, `atomics` and `messages` are the posts that the provider accepted, whether or
/// not they have completed. A transfer of more than 16,001 bytes takes several posts. Messages are
/// those sent, replies included.
///
/// `round_trips` is the length of the longest chain of posts in which each has returned, and each
/// was made after the one before had returned.
/// - A read or an atomic that fetches returns when its completion is read from the queue. So does a
///   write or another atomic, if it asked for FI_DELIVERY_COMPLETE.
/// - A message returns when this process reads one that its receiver sent back after having read
///   it. The completion of a send is no round trip, and nor is a message that nobody answers.
/// - A post that has not returned when the work ends, or was made before it began, is in no chain.
///
/// So posts that are in flight together make one round trip. The provider cannot tell whether
/// anybody waited: a completion that is read in passing, as by a progress thread, has returned too.
struct CardCounts {
  std::uint64_t round_trips = 0;
  std::uint64_t writes = 0;
  std::uint64_t reads = 0;
  std::uint64_t atomics = 0;
  std::uint64_t messages = 0;

  friend bool operator==(const CardCounts&, const CardCounts&) = default;
  friend std::ostream& operator<<(std::ostream& out, const CardCounts& counts) {
    return out << counts.round_trips << " round trips, " << counts.writes << " writes, "
               << counts.reads << " reads, " << counts.atomics << " atomics, " << counts.messages
               << " messages";
  }
};

/// Throws if libfabric has not loaded the provider. Calls neither nest nor overlap.
inline CardCounts card_counts_of(const std::function<void()>& work) {
  void* const provider = dlopen("libcard-fi.so", RTLD_LAZY | RTLD_NOLOAD);
  if (provider == nullptr) {
    throw std::logic_error{"the provider \"card\" is not loaded"};
  }
  const auto take = reinterpret_cast<void (*)(CardCounts*)>(dlsym(provider, "card_take_counts"));
  dlclose(provider); // libfabric still holds it
  CardCounts counts;
  take(&counts);
  work();
  take(&counts);
  return counts;
}

} // namespace farside::test
