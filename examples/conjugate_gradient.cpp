// Runs the solver of conjugate_gradient.hpp on a system whose solution is known.

#include "conjugate_gradient.hpp"

#include <cmath>
#include <cstdio>
#include <iterator>

using conjugate_gradient::Vector;

int main(int argc, char** argv) {
  constexpr std::size_t rows = 2000;
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const conjugate_gradient::Matrix matrix{world.rank(), world.size(), rows};

  const auto solution_at = [](farside::Location at) {
    return std::sin(at.rank + double(at.index));
  };
  Vector expected;
  for (std::size_t row = 0; row < rows; ++row) {
    expected.push_back(solution_at({world.rank(), row}));
  }
  std::ranges::transform(matrix.ghosts, std::back_inserter(expected), solution_at);
  Vector right_side(rows);
  matrix.multiply(expected, right_side);

  const Vector found = conjugate_gradient::Solver{world, matrix}.solve(right_side, 200);
  double error = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    error += std::abs(found[row] - expected[row]);
  }
  error = world.allreduce(farside::sum, error);
  const bool is_right = error < 1e-8;
  if (world.rank() == 0) {
    std::printf("conjugate_gradient: %s error=%.1e\n", is_right ? "ok" : "WRONG", error);
  }
  return is_right ? 0 : 1;
}
