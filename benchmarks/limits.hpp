#pragma once

// The machine's limits: what the patterns would cost without any library.

#include "harness.hpp"

namespace bench {

Reading bare_store(const Step& step);
Reading bare_load(const Step& step);
Reading bare_load_chain(const Step& step);
Reading bare_fetch_add(const Step& step);
Reading bare_copy(const Step& step);
Reading bare_add(const Step& step);
Reading bare_resident(const Step& step);
Reading tcp_round_trip(const Step& step);

} // namespace bench
