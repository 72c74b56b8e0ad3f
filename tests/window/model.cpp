#include "window/model.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <numeric>

namespace farside::test {
namespace {

template <class T>
concept Pair = requires(T pair) {
  pair.index;
};
template <class T>
concept Complex = requires(T number) {
  number.imag();
};

template <class T> T load(const std::byte* from) {
  T value{};
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Reals are small whole numbers, so that their sums and products are exact.
template <class T> T draw(Random& random) {
  if constexpr (Pair<T>) {
    return {draw<decltype(T::value)>(random), draw<decltype(T::index)>(random)};
  } else if constexpr (Complex<T>) {
    return T{draw<typename T::value_type>(random), draw<typename T::value_type>(random)};
  } else if (std::is_integral_v<T> && below(random, 2) == 0) {
    return static_cast<T>(random());
  } else {
    return static_cast<T>(static_cast<int>(below(random, 4)) - 1);
  }
}

template <class T> T combine(Op op, T source, T target) {
  if constexpr (Pair<T>) {
    if (op == Op::minloc || op == Op::maxloc) {
      const bool wins = source.value == target.value
                            ? source.index < target.index
                            : (source.value < target.value) == (op == Op::minloc);
      return wins ? source : target;
    }
  } else if constexpr (std::is_integral_v<T>) {
    const auto left = static_cast<std::uint64_t>(source);  // NOLINT(bugprone-signed-char-misuse)
    const auto right = static_cast<std::uint64_t>(target); // NOLINT(bugprone-signed-char-misuse)
    switch (op) {
    case Op::sum: return static_cast<T>(left + right);
    case Op::product: return static_cast<T>(std::multiplies{}(left, right));
    case Op::logical_and: return static_cast<T>(left != 0 && right != 0);
    case Op::logical_or: return static_cast<T>(left != 0 || right != 0);
    case Op::logical_xor: return static_cast<T>((left != 0) != (right != 0));
    case Op::bit_and: return static_cast<T>(left & right);
    case Op::bit_or: return static_cast<T>(left | right);
    case Op::bit_xor: return static_cast<T>(left ^ right);
    default: break;
    }
  } else if (op == Op::sum || op == Op::product) {
    return op == Op::sum ? source + target : source * target;
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if (op == Op::min || op == Op::max) {
      return op == Op::min ? std::min(source, target) : std::max(source, target);
    }
  }
  return op == Op::replace ? source : target;
}

template <class T> constexpr ElementModel model_of() {
  return {element_type_of<T>(), sizeof(T),
          [](Random& random, std::byte* to) {
            const T value = draw<T>(random);
            std::memcpy(to, &value, sizeof value);
          },
          [](Op op, const std::byte* source, std::byte* target) {
            const T value = combine(op, load<T>(source), load<T>(target));
            std::memcpy(target, &value, sizeof value);
          },
          [](const std::byte* left, const std::byte* right) {
            return load<T>(left) == load<T>(right);
          }};
}

template <class... T> constexpr std::array<ElementModel, sizeof...(T)> models_of{model_of<T>()...};

std::size_t draw_divisor(Random& random, std::size_t count) {
  return std::gcd(count, 1 + below(random, 12));
}

std::ptrdiff_t as_offset(std::size_t value) { return static_cast<std::ptrdiff_t>(value); }

/// Blocks, in rows with gaps, in planes; either dimension may run backwards, or be the faster.
Layout draw_strided(Random& random, std::size_t count, std::ptrdiff_t unit,
                    std::vector<std::ptrdiff_t>& offsets) {
  const std::size_t length = draw_divisor(random, count);
  const std::size_t planes = draw_divisor(random, count / length);
  const std::size_t rows = count / length / planes;
  const auto step = as_offset(length + below(random, 2));
  const auto sign = [&] { return below(random, 3) == 0 ? -1 : 1; };
  std::array dimensions{Dimension{rows, sign() * step},
                        Dimension{planes, sign() * (as_offset(rows) * step + 1)}};
  std::shuffle(dimensions.begin(), dimensions.end(), random);
  const auto [fast, slow] = dimensions;
  for (std::size_t at = 0; at < count; ++at) {
    offsets.push_back(as_offset(at % length) + as_offset(at / length % fast.count) * fast.stride +
                      as_offset(at / length / fast.count) * slow.stride);
  }
  return Layout::strided(length * static_cast<std::size_t>(unit),
                         {{fast.count, fast.stride * unit}, {slow.count, slow.stride * unit}});
}

Layout draw_indexed(Random& random, std::size_t count, std::ptrdiff_t unit,
                    std::vector<std::ptrdiff_t>& offsets) {
  std::vector<Block> blocks;
  for (std::ptrdiff_t next = -3; count > 0; count -= blocks.back().length) {
    blocks.push_back({next, below(random, std::min<std::size_t>(count, 6)) + 1});
    next += as_offset(blocks.back().length + below(random, 3));
  }
  std::shuffle(blocks.begin(), blocks.end(), random);
  for (Block& block : blocks) {
    for (std::size_t at = 0; at < block.length; ++at) {
      offsets.push_back(block.offset + as_offset(at));
    }
    block = {block.offset * unit, block.length * static_cast<std::size_t>(unit)};
  }
  return Layout::indexed(blocks);
}

} // namespace

std::span<const ElementModel> element_models() {
  using std::complex;
  const auto& models =
      models_of<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                std::int64_t, std::uint64_t, bool, float, double, long double, complex<float>,
                complex<double>, complex<long double>, ValueIndex<std::int16_t>,
                ValueIndex<std::int32_t>, ValueIndex<std::int64_t>, ValueIndex<float>,
                ValueIndex<double>, ValueIndex<long double>, ValueIndex<float, float>,
                ValueIndex<double, double>>;
  constexpr auto with_cpp_types = static_cast<std::size_t>(ElementType::int128);
  static_assert(sizeof models == with_cpp_types * sizeof(ElementModel));
  return models;
}

Shape draw_shape(Random& random, std::size_t count, std::size_t room, std::size_t element_size) {
  Shape shape;
  std::vector<std::ptrdiff_t> offsets;
  switch (below(random, 4)) {
  case 0: shape.layout = draw_strided(random, count, as_offset(element_size), offsets); break;
  case 1: shape.layout = draw_indexed(random, count, as_offset(element_size), offsets); break;
  default: offsets.resize(count); std::iota(offsets.begin(), offsets.end(), 0);
  }
  // The origin itself stays within the room, even where the layout does not touch it.
  const std::ptrdiff_t low = std::min<std::ptrdiff_t>(0, std::ranges::min(offsets));
  const std::ptrdiff_t high = std::max<std::ptrdiff_t>(0, std::ranges::max(offsets));
  const std::ptrdiff_t origin =
      as_offset(below(random, room - static_cast<std::size_t>(high - low))) - low;
  shape.origin = static_cast<std::size_t>(origin);
  for (const std::ptrdiff_t offset : offsets) {
    shape.indices.push_back(static_cast<std::size_t>(origin + offset));
  }
  return shape;
}

} // namespace farside::test
