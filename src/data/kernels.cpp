#include "data/kernels.hpp"

#include "data/run.hpp"

#include <farside/detail/combine.hpp>

#include <array>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

namespace farside {
namespace {

template <class T> [[gnu::always_inline]] inline T load(const std::byte* from) noexcept {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// The one loop. The compiler vectorises it for the instruction set of the function that it is
/// inlined into.
template <class T, Op op>
[[gnu::always_inline]] inline void loop(std::byte* target, const std::byte* source,
                                        std::size_t count) noexcept {
#if !defined(__clang__) // which does so by itself
#pragma GCC unroll 4
#endif
  for (std::size_t at = 0; at != count * sizeof(T); at += sizeof(T)) {
    const T result = detail::combine<T, op>(load<T>(target + at), load<T>(source + at));
    std::memcpy(target + at, &result, sizeof result);
  }
}

template <class T, Op op>
void baseline_loop(std::byte* target, const std::byte* source, std::size_t count) noexcept {
  loop<T, op>(target, source, count);
}

#ifdef __x86_64__
template <class T, Op op>
[[gnu::target("avx2")]] void avx2_loop(std::byte* target, const std::byte* source,
                                       std::size_t count) noexcept {
  loop<T, op>(target, source, count);
}

template <class T, Op op>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void
avx512_loop(std::byte* target, const std::byte* source, std::size_t count) noexcept {
  loop<T, op>(target, source, count);
}
#endif

/// Long double has no vectors. A complex product stays scalar so that no CPU fuses its multiplies
/// and adds, which would make the result depend on the host.
template <class T, Op op, InstructionSet set> constexpr Kernel loop_for() noexcept {
#ifdef __x86_64__
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    if (set != InstructionSet::baseline) {
      return set == InstructionSet::avx2 ? avx2_loop<T, op> : avx512_loop<T, op>;
    }
  }
#endif
  return baseline_loop<T, op>;
}

template <class Real, InstructionSet set>
void complex_sum(std::byte* target, const std::byte* source, std::size_t count) noexcept {
  loop_for<Real, Op::sum, set>()(target, source, 2 * count);
}

template <std::size_t size>
void overwrite(std::byte* target, const std::byte* source, std::size_t count) noexcept {
  if (count == 1) {
    std::memmove(target, source, size);
  } else if (count != 0) {
    std::memmove(target, source, count * size);
  }
}

void keep(std::byte* /*target*/, const std::byte* /*source*/, std::size_t /*count*/) noexcept {}

/// Member by member, since MPI's pair types do not own their padding.
template <class Pair, Op op>
void pairs(std::byte* target, const std::byte* source, std::size_t count) noexcept {
  using Value = decltype(Pair::value);
  using Index = decltype(Pair::index);
  constexpr std::size_t index = offsetof(Pair, index);
  for (; count != 0; --count, target += sizeof(Pair), source += sizeof(Pair)) {
    const auto held = load<Value>(target);
    const auto offered = load<Value>(source);
    if (op == Op::replace || (op == Op::minloc ? offered < held : held < offered) ||
        (offered == held && load<Index>(source + index) < load<Index>(target + index))) {
      std::memmove(target, source, sizeof(Value));
      std::memmove(target + index, source + index, sizeof(Index));
    }
  }
}

template <class T, Op op, InstructionSet set> constexpr Kernel choose() noexcept {
  constexpr ElementType type = *detail::element<T>;
  if constexpr (!supports(type, op)) {
    return nullptr;
  } else if constexpr (op == Op::no_op) {
    return keep;
  } else if constexpr (supports(type, Op::minloc)) {
    return pairs<T, op>;
  } else if constexpr (op == Op::replace) {
    return overwrite<sizeof(T)>;
  } else if constexpr (type == ElementType::boolean) {
    return loop_for<std::uint8_t, op, set>();
  } else if constexpr (detail::is_integer(type) && op != Op::min && op != Op::max) {
    return loop_for<std::make_unsigned_t<T>, op, set>();
  } else if constexpr (!std::is_arithmetic_v<T> && op == Op::sum) {
    return complex_sum<typename T::value_type, set>;
  } else {
    return loop_for<T, op, set>();
  }
}

using KernelRow = std::array<Kernel, detail::op_count>;
using KernelTable = std::array<KernelRow, detail::element_type_count>;

template <class T, InstructionSet set, std::size_t... ops>
constexpr KernelRow row_of(std::index_sequence<ops...> /*ops*/) noexcept {
  return {choose<T, static_cast<Op>(ops), set>()...};
}

__extension__ using Int128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;
#if defined(__SIZEOF_FLOAT128__)
using Quad = __float128;
#else
using Quad = long double;
static_assert(std::numeric_limits<Quad>::digits == 113, "this machine has no binary128 type");
#endif

struct ComplexQuad {
  Quad real;
  Quad imaginary;

  friend ComplexQuad operator+(ComplexQuad a, ComplexQuad b) noexcept {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }
  friend ComplexQuad operator*(ComplexQuad a, ComplexQuad b) noexcept {
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }
};

/// For the types that standard C++ lacks. `Ordered` is `T` with its sign.
template <ElementType type, class T, class Ordered, Op op> constexpr Kernel choose_wide() noexcept {
  if constexpr (!supports(type, op)) {
    return nullptr;
  } else if constexpr (op == Op::no_op) {
    return keep;
  } else if constexpr (op == Op::replace) {
    return overwrite<sizeof(T)>;
  } else {
    return baseline_loop<std::conditional_t<op == Op::min || op == Op::max, Ordered, T>, op>;
  }
}

template <ElementType type, class T, class Ordered = T>
constexpr void add_wide_row(KernelTable& table) noexcept {
  table[static_cast<std::size_t>(type)] = []<std::size_t... ops>(std::index_sequence<ops...>) {
    return KernelRow{choose_wide<type, T, Ordered, static_cast<Op>(ops)>()...};
  }
  (std::make_index_sequence<detail::op_count>{});
}

template <InstructionSet set, class... Types> constexpr KernelTable table_of() noexcept {
  static_assert(sizeof...(Types) + 3 == detail::element_type_count);
  KernelTable table{};
  add_wide_row<ElementType::int128, Unsigned128, Int128>(table);
  add_wide_row<ElementType::float128, Quad>(table);
  add_wide_row<ElementType::complex_float128, ComplexQuad>(table);
  ((table[static_cast<std::size_t>(*detail::element<Types>)] =
        row_of<Types, set>(std::make_index_sequence<detail::op_count>{})),
   ...);
  return table;
}

template <InstructionSet set>
constexpr KernelTable
    table = table_of<set, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                     std::uint32_t, std::int64_t, std::uint64_t, bool, float, double, long double,
                     std::complex<float>, std::complex<double>, std::complex<long double>,
                     ValueIndex<std::int16_t>, ValueIndex<std::int32_t>, ValueIndex<std::int64_t>,
                     ValueIndex<float>, ValueIndex<double>, ValueIndex<long double>,
                     ValueIndex<float, float>, ValueIndex<double, double>>();

constexpr std::array tables{&table<InstructionSet::baseline>, &table<InstructionSet::avx2>,
                            &table<InstructionSet::avx512>};

// The kernels for single elements are the baseline's, inlined for a count of one.

template <Kernel kernel, class Word>
[[gnu::flatten]] void atomically(std::byte* target, const std::byte* source,
                                 std::byte* result) noexcept {
  const Word old =
      detail::update_word(std::atomic_ref{*reinterpret_cast<Word*>(target)}, [source](Word held) {
        kernel(reinterpret_cast<std::byte*>(&held), source, 1);
        return held;
      });
  if (result != nullptr) {
    std::memcpy(result, &old, sizeof old);
  }
}

template <class Word>
void fetch_add(std::byte* target, const std::byte* source, std::byte* result) noexcept {
  const Word old = std::atomic_ref{*reinterpret_cast<Word*>(target)}.fetch_add(load<Word>(source));
  if (result != nullptr) {
    std::memcpy(result, &old, sizeof old);
  }
}

template <Kernel kernel, std::size_t size>
[[gnu::flatten]] void scatter(std::byte* base, const Scattered& given) noexcept {
  const Scattered elements = given; // which no store can change
  for (std::size_t i = 0; i != elements.count; ++i) {
    std::byte* const target = elements.target_of(base, i);
    const auto old = load<std::array<std::byte, size>>(target);
    const std::size_t position = elements.position(i);
    kernel(target, elements.source + position * elements.operand_stride, 1);
    if (elements.result != nullptr) {
      std::memcpy(elements.result + position * size, &old, size);
    }
  }
}

template <auto apply, std::size_t size>
[[gnu::flatten]] std::size_t each_atomically(std::byte* base, const Scattered& given) noexcept {
  const Scattered elements = given;
  std::size_t done = 0;
  for (; done != elements.count; ++done) {
    std::byte* const target = elements.target_of(base, done);
    if (reinterpret_cast<std::uintptr_t>(target) % size != 0) [[unlikely]] {
      break;
    }
    const std::size_t position = elements.position(done);
    apply(target, elements.source + position * elements.operand_stride,
          elements.result != nullptr ? elements.result + position * size : nullptr);
  }
  return done;
}

template <std::size_t index> constexpr ElementKernels element_kernels() noexcept {
  constexpr auto type = static_cast<ElementType>(index / detail::op_count);
  constexpr auto op = static_cast<Op>(index % detail::op_count);
  constexpr std::size_t size = size_of(type);
  if constexpr (supports(type, op)) {
    constexpr Kernel kernel =
        table<InstructionSet::baseline>[index / detail::op_count][index % detail::op_count];
    if constexpr (size > 8) {
      return {nullptr, nullptr, scatter<kernel, size>};
    } else {
      using Word = detail::UnsignedWord<size>;
      constexpr auto apply =
          op == Op::sum && detail::is_integer(type) ? fetch_add<Word> : atomically<kernel, Word>;
      return {apply, each_atomically<apply, size>, scatter<kernel, size>};
    }
  }
  return {};
}

template <std::size_t... indices>
constexpr auto all_element_kernels(std::index_sequence<indices...> /*indices*/) noexcept {
  return std::array<ElementKernels, sizeof...(indices)>{element_kernels<indices>()...};
}

constexpr auto element_table =
    all_element_kernels(std::make_index_sequence<detail::element_type_count * detail::op_count>{});

// Zero, and so the baseline, for a caller that runs before this file's initialisers.
const InstructionSet best = best_instruction_set();

} // namespace

InstructionSet best_instruction_set() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::avx512;
  }
  if (__builtin_cpu_supports("avx2")) {
    return InstructionSet::avx2;
  }
#endif
  return InstructionSet::baseline;
}

Kernel kernel_for(ElementType type, Op op, InstructionSet set) noexcept {
  const KernelTable& kernels = *tables[static_cast<std::size_t>(set)];
  return kernels[static_cast<std::size_t>(type)][static_cast<std::size_t>(op)];
}

Kernel kernel_for(ElementType type, Op op) noexcept { return kernel_for(type, op, best); }

const ElementKernels& element_kernels_for(ElementType type, Op op) noexcept {
  return element_table[static_cast<std::size_t>(type) * detail::op_count +
                       static_cast<std::size_t>(op)];
}

} // namespace farside
