// Rank 1 returns from main while the others wait in a barrier: `early_main c` or `early_main c++`.

#include <farside/farside.h>
#include <farside/farside.hpp>

#include <cstdio>
#include <string_view>

namespace {

/// Nothing runs at its return.
int in_c() {
  farside_runtime* runtime = nullptr;
  farside_team* world = nullptr;
  if (farside_runtime_start(nullptr, nullptr, nullptr, &runtime) != FARSIDE_OK ||
      farside_runtime_world(runtime, &world) != FARSIDE_OK) {
    return 2;
  }
  if (farside_team_rank(world) == 1) {
    std::puts("rank 1 returns");
    return 0;
  }
  return farside_team_barrier(world) == FARSIDE_OK ? 0 : 1;
}

} // namespace

int main(int argc, char** argv) try {
  if (argc > 1 && std::string_view{argv[1]} == "c") {
    return in_c();
  }
  const farside::Runtime runtime{argc, argv};
  const auto window = farside::Window<int>::allocate(runtime.world(), 1);
  if (runtime.world().rank() == 1) {
    std::puts("rank 1 returns");
    return 0;
  }
  runtime.world().barrier();
  return 0;
} catch (const farside::Error& error) {
  std::puts(error.what());
  return 1;
}
