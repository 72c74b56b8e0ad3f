#pragma once

// What the operations mean, written naively and apart from the library's kernels and layouts.

#include <farside/farside.hpp>

#include <cstddef>
#include <random>
#include <span>
#include <vector>

namespace farside::test {

using Random = std::mt19937_64;
/// From 0 to `bound - 1`.
inline std::size_t below(Random& random, std::size_t bound) { return random() % bound; }

/// One element type. The pointers may have any alignment, and padding does not count.
struct ElementModel {
  ElementType type;
  std::size_t size;
  void (*draw)(Random& random, std::byte* value);
  void (*apply)(Op op, const std::byte* source, std::byte* target);
  bool (*equal)(const std::byte* left, const std::byte* right);
};
std::span<const ElementModel> element_models();

/// A layout, and the element that each of its positions stands for.
struct Shape {
  std::optional<Layout> layout; ///< none if it is plainly contiguous
  std::size_t origin = 0;       ///< the element at the layout's offset 0
  std::vector<std::size_t> indices;
};
/// `count` distinct elements among the first `room`, which is at least four times as many.
Shape draw_shape(Random& random, std::size_t count, std::size_t room, std::size_t element_size);

} // namespace farside::test
