#include "data/kernels.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

namespace farside {
namespace {

template <class T> constexpr bool is_pair = supports(element_type_of<T>(), Op::minloc);

/// Often 0, 1 or a tie. Floating-point values are small integers, so that every result is exact.
template <class T> T random_value(std::mt19937_64& random) {
  if constexpr (is_pair<T>) {
    return {random_value<decltype(T::value)>(random), random_value<decltype(T::index)>(random)};
  } else if constexpr (std::is_same_v<T, bool>) {
    return random() % 2 == 0;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(random() % 2 == 0 ? random() % 3 : random());
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(random() % 9) - 4;
  } else {
    using Real = typename T::value_type;
    return {random_value<Real>(random), random_value<Real>(random)};
  }
}

template <class T> T integer_model(Op op, T a, T b) {
  const auto x = static_cast<std::uint64_t>(a); // NOLINT(*-signed-char-misuse): a number
  const auto y = static_cast<std::uint64_t>(b); // NOLINT(*-signed-char-misuse)
  const auto wrapped = [](std::uint64_t wide) { return static_cast<T>(wide); };
  switch (op) {
  case Op::sum: return wrapped(x + y);
  case Op::product: return wrapped(x * y);
  case Op::logical_and: return a && b;
  case Op::logical_or: return a || b;
  case Op::logical_xor: return !a != !b;
  case Op::bit_and: return wrapped(x & y);
  case Op::bit_or: return wrapped(x | y);
  default: return wrapped(x ^ y);
  }
}

template <class T> T model(Op op, T a, T b) {
  if (op == Op::replace || op == Op::no_op) {
    return op == Op::replace ? b : a;
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if (op == Op::min || op == Op::max) {
      return op == Op::min ? std::min(a, b) : std::max(a, b);
    }
  }
  if constexpr (is_pair<T>) {
    if (a.value == b.value) {
      return {a.value, std::min(a.index, b.index)};
    }
    return (a.value < b.value) == (op == Op::minloc) ? a : b;
  } else if constexpr (std::is_integral_v<T>) {
    return integer_model(op, a, b);
  } else {
    return op == Op::sum ? a + b : a * b;
  }
}

/// What the test needs of a type, so that its body is compiled once.
struct Element {
  ElementType type;
  void (*fill)(std::byte* element, std::mt19937_64& random);
  bool (*is_result)(const std::byte* result, Op op, const std::byte* a, const std::byte* b);
};

template <class T> T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T> Element element() {
  static_assert(size_of(element_type_of<T>()) == sizeof(T));
  return {element_type_of<T>(),
          [](std::byte* to, std::mt19937_64& random) {
            const T value = random_value<T>(random);
            std::memcpy(to, &value, sizeof value);
          },
          [](const std::byte* result, Op op, const std::byte* a, const std::byte* b) {
            return load<T>(result) == model(op, load<T>(a), load<T>(b));
          }};
}

template <class... Types> std::vector<Element> elements() {
  // The rest have no C++ type. tests/mpi/clients/bindings.F90 checks them against Fortran's.
  static_assert(sizeof...(Types) == static_cast<std::size_t>(ElementType::int128));
  return {element<Types>()...};
}

void check(const Element& element, Op op, Kernel kernel, std::size_t count) {
  std::mt19937_64 random{count};
  const std::size_t size = size_of(element.type);
  const std::size_t start = count % 5; // mostly misaligned
  const std::size_t end = start + count * size;
  std::vector<std::byte> before(end + 64, std::byte{0x5a});
  std::vector<std::byte> source(1 + count * size);
  for (std::size_t at = 0; at < count * size; at += size) {
    element.fill(&before[start + at], random);
    element.fill(&source[1 + at], random);
  }
  std::vector<std::byte> after = before;
  kernel(&after[start], op == Op::no_op ? nullptr : source.data() + 1, count);
  for (std::size_t at = 0; at < count * size; at += size) {
    ASSERT_TRUE(element.is_result(&after[start + at], op, &before[start + at], &source[1 + at]))
        << "element " << at / size << " of " << count;
  }
  EXPECT_EQ(std::memcmp(after.data(), before.data(), start), 0);
  EXPECT_EQ(std::memcmp(&after[end], &before[end], 64), 0);
}

TEST(Kernels, MatchAScalarModelOnEveryInstructionSetOfThisCpu) {
  const auto all =
      elements<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, float, std::complex<float>,
               ValueIndex<float>, ValueIndex<float, float>, double, std::complex<double>,
               ValueIndex<double>, ValueIndex<double, double>, long double,
               std::complex<long double>, ValueIndex<long double>, ValueIndex<std::int16_t>,
               ValueIndex<std::int32_t>, ValueIndex<std::int64_t>>();
  for (int set = 0; set <= static_cast<int>(best_instruction_set()); ++set) {
    for (const Element& element : all) {
      for (std::size_t index = 0; index < detail::op_count; ++index) {
        const auto op = static_cast<Op>(index);
        SCOPED_TRACE(testing::Message{} << name_of(op) << " on " << name_of(element.type)
                                        << ", instruction set " << set);
        const Kernel kernel = kernel_for(element.type, op, static_cast<InstructionSet>(set));
        ASSERT_EQ(kernel != nullptr, supports(element.type, op));
        for (const std::size_t count : {0U, 1U, 2U, 3U, 7U, 16U, 33U, 64U, 127U, 515U}) {
          if (kernel != nullptr) {
            check(element, op, kernel, count);
          }
        }
      }
    }
  }
}

TEST(Kernels, AreTheBestInstructionSetsByDefault) {
  const Kernel chosen = kernel_for(ElementType::float64, Op::sum);
  for (const auto set : {InstructionSet::baseline, best_instruction_set()}) {
    EXPECT_EQ(chosen == kernel_for(ElementType::float64, Op::sum, set),
              set == best_instruction_set());
  }
}

// The real part is x * x - x * x. A fused multiply and add would round only one of the two.
TEST(Kernels, RoundAComplexProductAlikeOnEveryCpu) {
  constexpr double x = 1 + 0x1p-30;
  const std::complex<double> source{x, x};
  std::complex<double> target = source;
  kernel_for(element_type_of<std::complex<double>, Op::product>(), Op::product)(
      reinterpret_cast<std::byte*>(&target), reinterpret_cast<const std::byte*>(&source), 1);
  EXPECT_EQ(target.real(), 0.0);
}

TEST(Kernels, LeaveAPairsPaddingAlone) {
  for (const Op op : {Op::replace, Op::maxloc}) {
    std::array<std::uint16_t, 4> target{1, 0xaaaa, 1, 1};
    const std::array<std::uint16_t, 4> source{2, 0xbbbb, 3, 3};
    kernel_for(ElementType::int16_int32, op)(reinterpret_cast<std::byte*>(target.data()),
                                             reinterpret_cast<const std::byte*>(source.data()), 1);
    EXPECT_EQ(target, (std::array<std::uint16_t, 4>{2, 0xaaaa, 3, 3}));
  }
}

TEST(Elements, AreNamedAsInTheHeader) {
  EXPECT_EQ(name_of(ElementType::boolean), "boolean");
  EXPECT_EQ(name_of(ElementType::long_double_int32), "long_double_int32");
  EXPECT_EQ(name_of(static_cast<ElementType>(detail::element_type_count)), "unknown");
  EXPECT_EQ(name_of(Op::bit_xor), "bit_xor");
  EXPECT_EQ(name_of(Op::maxloc), "maxloc");
}

} // namespace
} // namespace farside
