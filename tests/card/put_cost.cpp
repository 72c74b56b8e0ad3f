// The two loops whose instructions scripts/count-card-put counts: an 8-byte put with its flush, and
// the least that a program could do for the same with libfabric. Two ranks, on the provider "card".

#include "station.hpp"

#include <farside/farside.hpp>

#include <cstdio>

namespace {

using farside::test::Word;
using Words = farside::Window<Word>;

constexpr Word rounds = 10; ///< in a slice
constexpr Word slices = 60;

// The script finds these two by name.

extern "C" [[gnu::noinline]] void farside_slice(const Words& window, Word first) {
  for (Word value = first; value < first + rounds; ++value) {
    window.put(value, {1, 0});
    window.flush(1);
  }
}

extern "C" [[gnu::noinline]] void bare_slice(farside::test::Station& station, fi_addr_t to,
                                             Word first) {
  auto& slot = station.slots[0];
  for (Word value = first; value < first + rounds; ++value) {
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
}

bool run_farside(const farside::Runtime& runtime, const Words& window) {
  const farside::Stats before = runtime.stats();
  for (Word slice = 0; slice < slices; ++slice) {
    farside_slice(window, slice * rounds);
  }
  const farside::Stats after = runtime.stats();
  return after.network_native.operations - before.network_native.operations == slices * rounds &&
         window.get({1, 0}) == slices * rounds - 1;
}

bool run_bare() {
  farside::test::Exposed exposed;
  farside::test::Station station{exposed};
  const fi_addr_t self = station.address_of(exposed);
  for (Word slice = 0; slice < slices; ++slice) {
    bare_slice(station, self, slice * rounds);
  }
  return exposed.words[0] == slices * rounds - 1;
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
  std::printf("rounds in a slice: %d\n", static_cast<int>(rounds));
}
