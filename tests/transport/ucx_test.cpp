// What the UCX back end asks of UCX. This program stands between the two for the calls it counts.

#include "channel_fixture.hpp"

#include "transport/loader.hpp"

#include <dlfcn.h>
#include <ucp/api/ucp.h>

namespace {

int flushes = 0;
std::size_t endpoints_expected = 0;

template <class Function> Function* of_ucx(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), name));
}

} // namespace

#pragma GCC visibility push(default)
extern "C" ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  ++flushes;
  return of_ucx<decltype(ucp_ep_flush_nbx)>("ucp_ep_flush_nbx")(ep, param);
}

extern "C" ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                         const ucp_params_t* params, const ucp_config_t* config,
                                         ucp_context_h* context_p) {
  const bool is_given = (params->field_mask & UCP_PARAM_FIELD_ESTIMATED_NUM_EPS) != 0;
  endpoints_expected = is_given ? params->estimated_num_eps : 0;
  return of_ucx<decltype(ucp_init_version)>("ucp_init_version")(
      api_major_version, api_minor_version, params, config, context_p);
}
#pragma GCC visibility pop

namespace farside::test {
namespace {

using Ucx = TwoRanks;

TEST_F(Ucx, ALoneWriteIsFlushedAtOnceAndARunSharesAFlush) {
  constexpr std::size_t count = 100;
  Bytes memory(8 * count);
  const auto registration = target_backend->register_memory(memory);
  transport::RemoteKey& key = *origin.unpack(to_target, registration->key());
  get_acquainted();

  const Bytes source = pattern(memory.size(), 1);
  flushes = 0;
  for (std::size_t i = 0; i < count; ++i) {
    ASSERT_TRUE(try_post(origin, [&](auto& waiter) {
      return origin.channel->write({to_target, key, 8 * i}, std::span{source}.subspan(8 * i, 8),
                                   waiter);
    }));
    EXPECT_EQ(flushes, 1);
  }
  EXPECT_FALSE(origin.channel->arm()) << "nobody would flush the run";
  EXPECT_FALSE(poll_until(
      {&origin}, [&] { return origin.is_settled(); }, std::chrono::milliseconds{20}))
      << "over tcp the target has applied nothing before it polls";
  settle();
  EXPECT_EQ(flushes, 2);
  EXPECT_EQ(memory, source);
}

TEST_F(Ucx, IsToldTheSizeOfTheJob) {
  transport::open_network(Transport::ucx, with_environment(), {.ranks = 3000});
  EXPECT_EQ(endpoints_expected, 3000U);
}

TEST_F(Ucx, OffloadsNothingOverTcpUnlessTold) {
  EXPECT_EQ(traits.offload, Offload::none);
  EXPECT_EQ(traits.medium, transport::Medium::sockets);
  Settings settings = with_environment();
  settings.offload = Offload::atomics;
  EXPECT_EQ(transport::open_network(Transport::ucx, settings)->traits().offload, Offload::atomics);
}

} // namespace
} // namespace farside::test
