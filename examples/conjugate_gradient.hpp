#pragma once

// A conjugate-gradient solver, whose ghosts are a list of locations that is prepared once.

#include <farside/farside.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace conjugate_gradient {

using Vector = std::vector<double>;

/// One rank's rows of a symmetric positive definite matrix. Row i has -1 in the columns that
/// mirror it in six points, and the rows are dealt out in turn, so half of those are remote on two
/// ranks.
struct Matrix {
  static constexpr std::array<std::size_t, 6> mirrors{2, 1'001, 20'004, 77'777, 300'010, 999'983};
  static constexpr double diagonal = 6.5;

  Matrix(int rank, int ranks, std::size_t its_rows) : rows{its_rows} {
    const auto team = static_cast<std::size_t>(ranks);
    const std::size_t all = rows * team;
    std::unordered_map<std::size_t, std::size_t> known;
    for (std::size_t row = static_cast<std::size_t>(rank); row < all; row += team) {
      for (const std::size_t mirror : mirrors) {
        const std::size_t column = (mirror + all - row) % all;
        const farside::Location at{static_cast<int>(column % team), column / team};
        if (at.rank != rank && known.emplace(column, rows + ghosts.size()).second) {
          ghosts.push_back(at);
        }
        columns.push_back(static_cast<std::uint32_t>(at.rank == rank ? at.index : known[column]));
      }
    }
  }

  /// `x` has this rank's elements, and then the ghosts.
  void multiply(std::span<const double> x, Vector& product) const {
    for (std::size_t row = 0; row < rows; ++row) {
      product[row] = diagonal * x[row];
      for (const std::uint32_t column :
           std::span{columns}.subspan(row * mirrors.size(), mirrors.size())) {
        product[row] -= x[column];
      }
    }
  }

  std::size_t rows;
  std::vector<std::uint32_t> columns;
  std::vector<farside::Location> ghosts;
};

/// The algorithm, whoever moves its data. `direction` has room for the ghosts, which `fetch_ghosts`
/// fills, and `sum` adds over the ranks.
inline Vector iterate(const Matrix& matrix, Vector residual, std::span<double> direction, int steps,
                      const std::function<void()>& fetch_ghosts,
                      const std::function<double(double)>& sum) {
  const auto dot = [&](const Vector& one, std::span<const double> other) {
    return sum(std::inner_product(one.begin(), one.end(), other.begin(), 0.0));
  };
  Vector x(matrix.rows);
  Vector product(matrix.rows);
  std::ranges::copy(residual, direction.begin());
  for (double norm = dot(residual, residual); steps-- != 0 && norm > 1e-24;) {
    fetch_ghosts();
    matrix.multiply(direction, product);
    const double length = norm / dot(product, direction);
    for (std::size_t i = 0; i < matrix.rows; ++i) {
      x[i] += length * direction[i];
      residual[i] -= length * product[i];
    }
    const double last_norm = std::exchange(norm, dot(residual, residual));
    for (std::size_t i = 0; i < matrix.rows; ++i) {
      direction[i] = residual[i] + norm / last_norm * direction[i];
    }
  }
  return x;
}

class Solver {
public:
  /// Collective.
  Solver(const farside::Team& team, const Matrix& matrix)
      : team_{team}, matrix_{matrix}, direction_{farside::Window<double>::allocate(
                                          team, matrix.rows + matrix.ghosts.size())},
        ghosts_{direction_.prepare(matrix.ghosts)} {}

  /// Collective. This rank's part of the solution, after at most `steps`.
  [[nodiscard]] Vector solve(const Vector& right_side, int steps) const {
    const auto fetch_ghosts = [this] {
      team_.barrier(); // all have written their part; the sum that follows ends the reading
      direction_.get(direction_.local().subspan(matrix_.rows), ghosts_);
      direction_.flush_local();
    };
    return iterate(matrix_, right_side, direction_.local(), steps, fetch_ghosts,
                   [this](double mine) { return team_.allreduce(farside::sum, mine); });
  }

private:
  farside::Team team_;
  const Matrix& matrix_;
  farside::Window<double> direction_;
  farside::PreparedList<double> ghosts_;
};

} // namespace conjugate_gradient
