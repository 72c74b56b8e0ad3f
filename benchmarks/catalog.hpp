#pragma once

// Every pattern, for one API's window.

#include "limits.hpp"
#include "patterns/concurrency.hpp"
#include "patterns/costs.hpp"
#include "patterns/irregular.hpp"
#include "patterns/transfers.hpp"

namespace bench {

template <class Window> std::vector<Pattern> catalog() {
  constexpr Axis bytes{"Size", 1, mebibyte};
  constexpr Axis words{"Size", 8, mebibyte, 2, 8};
  constexpr Axis word{"Size", 8, 8, 2, 0};
  constexpr Axis message{"Size", 8, 8, 2, 8};
  constexpr Axis large{"Size", mebibyte, mebibyte, 2, 8};
  // clang-format off
  return {
    {"put_latency", bytes, put_latency<Window>, "a put"},
    {"get_latency", bytes, get_latency<Window>, "a get"},
    {"acc_latency", words, acc_latency<Window>, "a sum of 64-bit integers"},
    {"get_acc_latency", words, get_acc_latency<Window>, "the same, fetching the old values"},
    {"fop_latency", word, fop_latency<Window>, "a fetch-add"},
    {"cas_latency", word, cas_latency<Window>, "a compare-and-swap"},
    {"get_chain", word, get_chain<Window>, "a get whose index the one before fetched"},
    {"put_bw", bytes, put_bw<Window>, "bursts of puts"},
    {"get_bw", bytes, get_bw<Window>, "bursts of gets"},
    {"put_bibw", bytes, put_bibw<Window>, "bursts of puts in both directions"},
    {"exchange", bytes, exchange<Window>, "a put in each direction at once"},
    {"scattered_put", word, scattered<Window, false>, "one of many puts all over 1 MiB"},
    {"scattered_acc", word, scattered<Window, true>, "one of many adds all over 1 MiB"},
    {"strided_put", {"Size", 8192, 8192, 2, 8}, strided_put<Window>, "a put to every eighth word"},
    {"hot_word", word, hot_word<Window>, "a fetch-add, by all ranks on one word"},
    {"histogram", element_count, each_element<Window, Job::histogram>,
     "an add to a random element, by all ranks, against packed MPI"},
    {"gather", element_count, each_element<Window, Job::gather>, "the same with a get"},
    {"tickets", element_count, each_element<Window, Job::tickets>, "the same with a fetch-add"},
    {"message_rate", {"Threads", 1, 2}, message_rate<Window>,
     "puts by threads with a context each, while the target sleeps"},
    {"busy_target", word, busy_target<Window>, "a fetch-add while the target computes for 95 ms"},
    {"flag_pingpong", message, flag_pingpong<Window>, "half a round trip of put, flush and flag"},
    {"signal_pingpong", message, signal_pingpong<Window>,
     "half a round trip of put with a signal (native only)"},
    {"alloc_free", {"Size", 4096, 4096, 2, 8}, alloc_free<Window>, "making and freeing a window"},
    {"alloc_mem", {"Size", 2 * mebibyte, 2 * mebibyte}, alloc_mem<Window>,
     "allocating, filling and freeing a buffer of up to that size"},
    {"startup", word, startup<Window>, "from MPI_Init to a first completed put; must come first"},
    {"idle_flush", word, idle_flush<Window>, "a flush of all ranks with nothing outstanding"},
    {"window_cost", {"Windows", 64, 64}, window_cost<Window>, "a window's memory and messages"},
    {"many_windows", {"Windows", 100, 1000, 10}, many_windows<Window>, "that many live windows"},
    {"many_regions", {"Regions", 1000, 10'000, 10}, many_regions<Window>,
     "that many regions attached, used and detached"},
    {"many_pending", {"Operations", 100'000, 1'000'000, 10}, many_pending<Window>,
     "that many adds before a flush"},
    {"many_blocks", {"Blocks", 10'000, 100'000, 10}, many_blocks<Window>,
     "an indexed layout of that many blocks, made and used"},
    {"bare_store", word, bare_store, "limit: a store to shared memory, and a fence"},
    {"bare_load", word, bare_load, "limit: a load"},
    {"bare_load_chain", word, bare_load_chain, "limit: a load whose index the one before fetched"},
    {"bare_fetch_add", word, bare_fetch_add, "limit: a locked add"},
    {"bare_copy", large, bare_copy, "limit: memcpy"},
    {"bare_add", large, bare_add, "limit: a vectorised sum"},
    {"bare_resident", word, bare_resident, "limit: a rank's memory after MPI_Init"},
    {"tcp_round_trip", message, tcp_round_trip, "limit: a busy-polled TCP round trip"},
  };
  // clang-format on
}

} // namespace bench
