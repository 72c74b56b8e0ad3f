// The two loops whose instructions scripts/count-card-put counts: an 8-byte put with its flush, and
// the least that a program could do for the same with libfabric. Two ranks, on the provider "card".

#include "station.hpp"

#include <farside/farside.hpp>

#include <valgrind/callgrind.h>

#include <cstdio>

namespace {

using farside::test::Word;
using Words = farside::Window<Word>;

constexpr Word rounds = 300;

// The script finds these two by name, and counts each call by itself.

extern "C" [[gnu::noinline]] void farside_round(const Words& window, Word value) {
  window.put(value, {1, 0});
  window.flush(1);
}

extern "C" [[gnu::noinline]] void bare_round(farside::test::Station& station, fi_addr_t to,
                                             Word value) {
  auto& slot = station.slots[0];
  slot.value = value;
  const iovec local{&slot.value, sizeof value};
  const fi_rma_iov remote{0, sizeof value, farside::test::open_key};
  const fi_msg_rma message{&local, &station.descriptor, 1, to, &remote, 1, &slot, 0};
  while (fi_writemsg(station.ep, &message, farside::test::delivered) == -FI_EAGAIN) {
  }
  fi_cq_msg_entry entry;
  while (fi_cq_read(station.cq, &entry, 1) == -FI_EAGAIN) {
  }
}

/// Callgrind would take minutes to follow the start of MPI and libfabric.
template <class Round> void count_rounds(Round round) {
  CALLGRIND_START_INSTRUMENTATION;
  for (Word value = 1; value <= rounds; ++value) {
    round(value);
  }
  CALLGRIND_STOP_INSTRUMENTATION;
}

bool run_farside(const farside::Runtime& runtime, const Words& window) {
  const std::uint64_t before = runtime.stats().network_native.operations;
  count_rounds([&](Word value) { farside_round(window, value); });
  return runtime.stats().network_native.operations - before == rounds &&
         window.get({1, 0}) == rounds;
}

bool run_bare() {
  farside::test::Exposed exposed;
  farside::test::Station station{exposed};
  const fi_addr_t self = station.address_of(exposed);
  count_rounds([&](Word value) { bare_round(station, self, value); });
  return exposed.words[0] == rounds;
}

} // namespace

int main(int argc, char** argv) {
  const farside::Runtime runtime{argc, argv};
  const Words window = Words::allocate(runtime.world(), 1);
  if (runtime.world().rank() != 0) {
    return 0;
  }
  if (!run_farside(runtime, window) || !run_bare()) {
    std::puts("a put did not go by the card, or did not arrive");
    return 1;
  }
}
