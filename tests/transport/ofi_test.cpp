// How the OFI back end follows the settings, and what loading it leaves alone.

#include "channel_fixture.hpp"

#include "transport/loader.hpp"
#include "transport/ofi/families.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace farside::test {
namespace {

using transport::AtomicForm;

constexpr transport::AtomicKind fetch_add{AtomicForm::fetch, ElementType::uint64, Op::sum};

class Ofi : public testing::Test {
protected:
  Ofi() { settings.interface = "lo"; }

  std::unique_ptr<transport::Backend> open(const std::string& provider) {
    settings.ofi_provider = provider;
    return transport::open_network(Transport::ofi, settings);
  }
  std::string details(const std::string& provider) { return open(provider)->traits().details; }
  std::string refusal(const std::string& provider) {
    try {
      return "opened " + open(provider)->traits().name;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::transport);
      return error.what();
    }
  }

  Settings settings;
};

#define EXPECT_SAYS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

std::vector<std::string> process_state() {
  std::vector<std::string> state;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    state.emplace_back(*entry);
  }
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state.push_back(text(number, ": ", reinterpret_cast<std::uintptr_t>(action.sa_handler)));
  }
  return state;
}

// The first test, because a library loads only once.
TEST_F(Ofi, LoadingLeavesHandlersAndEnvironmentAlone) {
  setenv("HFI_BACKTRACE", "1", 1); // makes libpsm2 install handlers, where libfabric links it
  const std::vector<std::string> before = process_state();
  open("");
  probe_backends(settings);
  EXPECT_EQ(process_state(), before);
}

TEST_F(Ofi, PrefersHardwareAndThenTheFastestSoftware) {
  // The strict provider stands for hardware.
  EXPECT_EQ(open("")->traits().name, "ofi:strict");
  EXPECT_EQ(open("tcp;ofi_rxm, sockets")->traits().name, "ofi:tcp;ofi_rxm");
  EXPECT_EQ(open("nonesuch, Sockets ,tcp")->traits().name, "ofi:sockets");
  EXPECT_EQ(open("^strict")->traits().name, "ofi:" OFI_NET);
}

TEST_F(Ofi, ReportsItsAddressing) {
  for (const char* const provider : {"tcp;ofi_rxm", OFI_NET, "sockets", "strict"}) {
    settings.ofi_addressing = OfiAddressing::automatic;
    EXPECT_SAYS(details(provider), "offsets");
    settings.ofi_addressing = OfiAddressing::virtual_address;
    EXPECT_SAYS(details(provider), "virtual addresses");
  }
  EXPECT_SAYS(details("strict"), "registered buffers, regions bound to endpoints");
}

TEST_F(Ofi, TwoSidedHasOnlyMessages) {
  EXPECT_GT(open("tcp;ofi_rxm")->atomic_limit(fetch_add), 0U);
  settings.ofi_mode = OfiMode::two_sided;
  const auto backend = open("tcp;ofi_rxm");
  EXPECT_EQ(backend->traits().max_transfer, 0U);
  EXPECT_EQ(backend->atomic_limit(fetch_add), 0U);
  EXPECT_EQ(backend->traits().details, "lo, two-sided");
}

TEST_F(Ofi, ClaimsNoAtomicsThatTheProviderOnlyAdvertises) {
  EXPECT_EQ(open(OFI_NET)->atomic_limit(fetch_add), 0U);
}

TEST_F(Ofi, KnowsWhatEachProvidersCardServes) {
  using enum Offload;
  using transport::ofi::Abilities;
  constexpr Abilities manual{.rma = true, .word_atomics = true};
  constexpr Abilities all{.rma = true, .word_atomics = true, .automatic_progress = true};
  const std::vector<std::tuple<const char*, Abilities, Offload>> table{
      {"verbs;ofi_rxm", manual, transfers},
      {"verbs;ofi_rxm", {}, none},
      {"verbs;ofi_rxd", all, none},
      {"efa", all, transfers},
      {"efa", {.rma = true, .emulated_rma = true, .word_atomics = true}, none},
      {"cxi", manual, atomics},
      {"cxi", {.rma = true}, transfers},
      {"psm2", all, none},
      {"psm3", all, none},
      {"opx", all, none},
      {"tcp", all, none},
      {"net", all, none},
      {"tcp;ofi_rxm", all, none},
      {"sockets", all, none},
      {"unknown", manual, none},
      {"unknown", all, atomics},
      {"unknown", {.rma = true, .automatic_progress = true}, transfers},
      {"unknown;ofi_rxm", all, transfers},
  };
  for (const auto& [provider, abilities, wanted] : table) {
    EXPECT_EQ(transport::ofi::offload_of(provider, abilities), wanted) << provider;
  }
  for (const char* const provider : {"tcp;ofi_rxm", OFI_NET, "sockets", "strict"}) {
    EXPECT_EQ(open(provider)->traits().offload, none) << provider;
  }
}

TEST_F(Ofi, TheSettingOverridesTheOffloadAsFarAsTheProviderHasTheCalls) {
  settings.offload = Offload::coherent_atomics;
  EXPECT_EQ(open("tcp;ofi_rxm")->traits().offload, Offload::coherent_atomics);
  EXPECT_SAYS(details("tcp;ofi_rxm"), "offload coherent_atomics by FARSIDE_OFFLOAD");
  settings.offload = Offload::atomics;
  EXPECT_SAYS(refusal("^strict,card,sockets,ofi_rxm"), "FARSIDE_OFFLOAD=atomics needs 64-bit add");
  settings.offload = Offload::transfers;
  settings.ofi_mode = OfiMode::two_sided;
  EXPECT_SAYS(refusal("sockets"), "FARSIDE_OFFLOAD=transfers needs RMA");
}

// The tests of each back end show that these descriptors wake a sleeper.
TEST_F(Ofi, EveryProviderWithAWaitObjectLetsAThreadSleep) {
  for (const char* const provider : {"tcp;ofi_rxm", OFI_NET, "sockets"}) {
    const auto backend = open(provider);
    EXPECT_GE(Side{*backend}.channel->wait_descriptor(), 0) << provider;
  }
  const auto without = open("strict");
  EXPECT_EQ(Side{*without}.channel->wait_descriptor(), -1);
}

TEST_F(Ofi, UsesAScalableEndpointWhereThereIsOneUnlessToldNotTo) {
  EXPECT_EQ(details("sockets"), "lo, offsets, scalable endpoint");
  EXPECT_EQ(details(OFI_NET), "lo, offsets");
  settings.ofi_scalable_endpoints = false;
  EXPECT_EQ(details("sockets"), "lo, offsets");
}

TEST_F(Ofi, ContextsBeyondTheScalableEndpointsAreOrdinaryEndpoints) {
  settings.contexts = 18;
  const auto backend = open("sockets");
  std::vector<std::unique_ptr<Side>> owned;
  std::vector<Side*> sides;
  for (std::size_t i = 0; i < settings.contexts; ++i) {
    sides.push_back(owned.emplace_back(std::make_unique<Side>(*backend)).get());
  }
  const auto name_of = [](Side* side) { return ByteReader{side->channel->address()}.copy(); };
  EXPECT_EQ(name_of(sides[15]), name_of(sides[0]));
  EXPECT_NE(name_of(sides[16]), name_of(sides[0]));

  for (std::size_t i = 0; i < sides.size(); ++i) {
    Side& from = *sides[i];
    Side& to = *sides[(i + 1) % sides.size()];
    transport::Endpoint& endpoint = from.connect(to.channel->address());
    transport::Buffer& buffer = from.buffer(pattern(8, i));
    const Start start = [&](auto& waiter) {
      return from.channel->send(endpoint, buffer, 8, waiter);
    };
    ASSERT_TRUE(poll_until(sides, [&] { return try_post(from, start); }));
    ASSERT_TRUE(poll_until(sides, [&] { return !to.received.empty(); }));
    EXPECT_EQ(to.received, std::vector<Bytes>{pattern(8, i)});
  }
}

TEST_F(Ofi, ARefusalNamesTheSettingAndWhatThereIs) {
  EXPECT_SAYS(refusal("nonesuch"), "FARSIDE_OFI_PROVIDER=nonesuch");
  EXPECT_SAYS(refusal("nonesuch"), "sockets on lo");
  EXPECT_SAYS(refusal("udp"), "ofi_rxd emulates reliability");
  settings.interface = "nonesuch0";
  EXPECT_SAYS(refusal(""), "on FARSIDE_INTERFACE=nonesuch0");
}

TEST_F(Ofi, AnAddressOrKeyOfTheWrongLengthIsAnError) {
  const auto backend = open(OFI_NET);
  Side side{*backend};
  EXPECT_THROW(side.connect(Bytes(3)), Error);
  EXPECT_THROW(side.connect(ByteWriter{}.bytes(Bytes(3)).value('\0').take()), Error);
  EXPECT_THROW(side.unpack(side.connect(side.channel->address()), Bytes(3)), Error);
}

TEST_F(Ofi, TheProbeListsProvidersAndTheirProblems) {
  const BackendInfo info = probe_backends(settings).at(0);
  EXPECT_EQ(info.name, "ofi");
  EXPECT_EQ(info.problem, "");
  const auto problem_of = [&](const std::string& name) {
    const auto found =
        std::find_if(info.providers.begin(), info.providers.end(),
                     [&](const auto& one) { return one.name == name && one.device == "lo"; });
    return found != info.providers.end() ? found->problem : "not listed";
  };
  EXPECT_EQ(problem_of("sockets"), "");
  EXPECT_SAYS(problem_of("udp;ofi_rxd"), "too slowly");
}

} // namespace
} // namespace farside::test
