// One rank asks for more memory than any machine has. Every rank gets the same error, so all of
// them can try again with less, and none is left waiting.

#include <farside/farside.hpp>

#include <cstdio>

int main(int argc, char** argv) {
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const int greedy = world.size() - 1;

  farside::Window<double> window;
  int refusals = 0;
  for (const std::size_t wish : {std::size_t{1} << 50, std::size_t{1} << 16}) {
    try {
      window = farside::Window<double>::allocate(world, world.rank() == greedy ? wish : 1024);
      break;
    } catch (const farside::Error& error) {
      if (error.code() != farside::ErrorCode::out_of_memory) {
        throw;
      }
      ++refusals;
      if (world.rank() == 0) {
        std::printf("refused: %s\n", error.what());
      }
    }
  }

  window.accumulate(farside::sum, 1.0, {.rank = greedy, .index = 0});
  window.fence();
  const bool correct = refusals == 1 && window.get({.rank = greedy, .index = 0}) == world.size();
  if (world.rank() == 0) {
    std::printf("failed_allocation: %s elements=%zu\n", correct ? "ok" : "WRONG",
                window.size(greedy));
  }
  return correct ? 0 : 1;
}
