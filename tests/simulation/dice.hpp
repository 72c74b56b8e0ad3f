#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace farside::simulation {

/// The same throws for a seed with every standard library, which its distributions do not promise.
class Dice {
public:
  explicit Dice(std::uint64_t seed) : generator_{seed} {}

  std::uint64_t word() { return generator_(); }
  template <class T> T below(T bound) {
    return static_cast<T>(word() % static_cast<std::uint64_t>(bound));
  }
  template <class T> T between(T least, T most) { return least + below<T>(most - least + 1); }
  bool one_in(int cases) { return cases != 0 && below(cases) == 0; }
  template <class T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

private:
  std::mt19937_64 generator_;
};

/// A throw that any rank can repeat.
inline std::uint64_t mix(std::initializer_list<std::uint64_t> words) noexcept {
  std::uint64_t mixed = 0;
  for (const std::uint64_t word : words) {
    mixed = (mixed ^ word) * 0xd6e8feb86659fd93 + 1;
    mixed ^= mixed >> 32;
  }
  return mixed;
}

} // namespace farside::simulation
