#include <farside/stats.hpp>

#include "core/text.hpp"

namespace farside {

std::string to_string(const Stats& stats) {
  const auto path = [](const char* name, const Traffic& traffic) {
    return text(name, "_ops=", traffic.operations, " ", name, "_bytes=", traffic.bytes, " ");
  };
  return text(path("direct", stats.direct), path("shm_batched", stats.shm_batched),
              path("cma", stats.cma), path("network_batched", stats.network_batched),
              path("network_native", stats.network_native),
              path("network_atomic", stats.network_atomic), "shm_messages=", stats.shm_messages,
              " network_messages=", stats.network_messages,
              " dropped_messages=", stats.dropped_messages, " windows=", stats.windows);
}

} // namespace farside
