// Ranks draw tasks from a shared counter until none is left, so the faster ones do more.

#include <farside/farside.hpp>

#include <cstdint>
#include <cstdio>

constexpr std::uint64_t tasks = 200;
constexpr std::uint64_t numbers_per_task = 500;
constexpr std::uint64_t primes_below_100000 = 9592;

bool is_prime(std::uint64_t n) {
  for (std::uint64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) {
      return false;
    }
  }
  return n >= 2;
}

int main(int argc, char** argv) {
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();

  // Only rank 0 has memory. It computes like the others, and serves them all the same.
  auto window = farside::Window<std::uint64_t>::allocate(world, world.rank() == 0 ? 2 : 0);
  constexpr farside::Location next_task{.rank = 0, .index = 0};
  constexpr farside::Location total{.rank = 0, .index = 1};

  for (std::uint64_t task = 0; (task = window.fetch(farside::sum, 1, next_task)) < tasks;) {
    std::uint64_t primes = 0;
    for (std::uint64_t i = 0; i < numbers_per_task; ++i) {
      primes += is_prime(task * numbers_per_task + i) ? 1U : 0U;
    }
    window.accumulate(farside::sum, primes, total);
  }
  window.fence();

  const bool correct = window.get(total) == primes_below_100000;
  if (world.rank() == 0) {
    std::printf("work_queue: %s primes=%zu\n", correct ? "ok" : "WRONG", window.local()[1]);
  }
  return correct ? 0 : 1;
}
