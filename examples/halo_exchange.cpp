// A stencil on a periodic grid that is split by columns. Each step puts the edge columns into the
// neighbours' halos, each with a signal, so no step needs a barrier or a flush.

#include <farside/farside.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <vector>

using Cell = std::uint64_t;
constexpr std::size_t rows = 32;
constexpr std::size_t columns = 16;        // on each rank
constexpr std::size_t width = columns + 2; // with a halo on either side
constexpr std::size_t steps = 50;

Cell initial(std::size_t row, std::size_t column) { return row * 7919 + column * column; }
Cell stencil(Cell left, Cell middle, Cell right) { return left + 2 * middle + 3 * right; }

/// One row of the whole grid after the last step, computed by one rank alone.
std::vector<Cell> serial_row(std::size_t row, std::size_t length) {
  std::vector<Cell> cells(length);
  for (std::size_t x = 0; x < length; ++x) {
    cells[x] = initial(row, x);
  }
  for (std::size_t step = 0; step < steps; ++step) {
    const std::vector<Cell> old = cells;
    for (std::size_t x = 0; x < length; ++x) {
      cells[x] = stencil(old[(x + length - 1) % length], old[x], old[(x + 1) % length]);
    }
  }
  return cells;
}

int main(int argc, char** argv) {
  farside::Runtime runtime{argc, argv};
  const farside::Team world = runtime.world();
  const int left = (world.rank() + world.size() - 1) % world.size();
  const int right = (world.rank() + 1) % world.size();
  const std::size_t first_column = columns * std::size_t(world.rank());

  // Two grids take turns. A neighbour is never more than one step ahead, so it fills the halo of
  // the grid that this rank is not reading.
  auto window = farside::Window<Cell>::allocate(world, 2 * rows * width);
  const std::span<Cell> cells = window.local();
  const auto at = [](std::size_t step, std::size_t row, std::size_t x) {
    return (step % 2 * rows + row) * width + x;
  };
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t x = 0; x < columns; ++x) {
      cells[at(0, row, 1 + x)] = initial(row, first_column + x);
    }
  }

  constexpr std::size_t from_left = 0;
  constexpr std::size_t from_right = 1;
  const auto column = farside::Layout::strided<Cell>(1, {{.count = rows, .stride = width}});
  for (std::size_t step = 0; step < steps; ++step) {
    window.put(cells.subspan(at(step, 0, columns)), {right, at(step, 0, 0)},
               {.source = column, .target = column, .signal = {{.slot = from_left}}});
    window.put(cells.subspan(at(step, 0, 1)), {left, at(step, 0, width - 1)},
               {.source = column, .target = column, .signal = {{.slot = from_right}}});
    window.wait_signal({.slot = from_left, .value = step + 1});
    window.wait_signal({.slot = from_right, .value = step + 1});

    // This overwrites the sources of the last step's puts. Those have arrived, or the neighbours
    // could not have sent this step's signals.
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t x = 1; x <= columns; ++x) {
        const std::size_t i = at(step, row, x);
        cells[at(step + 1, row, x)] = stencil(cells[i - 1], cells[i], cells[i + 1]);
      }
    }
  }

  world.agree("checking the grid", [&] {
    for (std::size_t row = 0; row < rows; ++row) {
      const std::vector<Cell> whole = serial_row(row, columns * std::size_t(world.size()));
      if (!std::equal(&cells[at(steps, row, 1)], &cells[at(steps, row, width - 1)],
                      &whole[first_column])) {
        throw std::runtime_error{"a row differs from the serial result"};
      }
    }
  });
  if (world.rank() == 0) {
    std::printf("halo_exchange: ok steps=%zu\n", steps);
  }
}
