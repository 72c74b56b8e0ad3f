// A user's program: each rank puts its number to the next.

#include <farside/farside.hpp>

#include <cstdio>

int main(int argc, char** argv) try {
  const farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const auto window = farside::Window<int>::allocate(world, 1);
  window.put(world.rank() + 1, {.rank = (world.rank() + 1) % world.size(), .index = 0});
  window.fence();
  if (world.rank() == 0) {
    std::printf("got %d, network %s\n", window.local()[0], runtime.network().c_str());
  }
  return 0;
} catch (const farside::Error& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
