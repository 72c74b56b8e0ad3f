#include "data/cursor.hpp"
#include "expect_error.hpp"

#include <farside/layout.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <vector>

namespace farside {
namespace {

using Offsets = std::vector<std::ptrdiff_t>;
using Memory = std::vector<std::byte>;

constexpr std::ptrdiff_t most = std::numeric_limits<std::ptrdiff_t>::max();

/// A layout beside its definition: the offset of each byte, in order.
struct Model {
  Layout layout;
  Offsets offsets;
};

class Generator {
public:
  explicit Generator(unsigned seed) : random_{seed} {}

  std::ptrdiff_t between(std::ptrdiff_t low, std::ptrdiff_t high) {
    return std::uniform_int_distribution{low, high}(random_);
  }
  std::size_t up_to(std::size_t high) {
    return std::uniform_int_distribution<std::size_t>{0, high}(random_);
  }
  Memory memory(std::size_t bytes) {
    Memory memory(bytes);
    std::generate(memory.begin(), memory.end(), [this] { return std::byte(random_()); });
    return memory;
  }

  Model model(int depth) {
    switch (depth == 0 ? up_to(1) : 2 + up_to(4)) {
    case 0: return strided();
    case 1: return indexed();
    case 2: return concatenated(depth);
    case 3: return shifted(model(depth - 1));
    case 4: return cut_short(model(depth - 1));
    default:
      Model inner = model(depth - 1);
      const Dimension outer = dimension(inner.offsets);
      return {inner.layout.repeated(outer), repeated(inner.offsets, outer)};
    }
  }

private:
  static Offsets repeated(const Offsets& inner, Dimension outer) {
    Offsets offsets;
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(outer.count); ++i) {
      for (const std::ptrdiff_t offset : inner) {
        offsets.push_back(offset + i * outer.stride);
      }
    }
    return offsets;
  }

  std::size_t count() { return up_to(20) == 0 ? 0 : 1 + up_to(3); }
  /// Often one that can be merged.
  Dimension dimension(const Offsets& inner) {
    return {count(), up_to(1) == 0 ? between(-12, 12) : std::ssize(inner) * between(0, 2)};
  }

  Model strided() {
    const std::size_t length = up_to(4) == 0 ? up_to(80) : count();
    Offsets offsets;
    for (std::size_t i = 0; i < length; ++i) {
      offsets.push_back(std::ssize(offsets));
    }
    std::vector<Dimension> dimensions(up_to(3));
    for (Dimension& outer : dimensions) {
      outer = dimension(offsets);
      offsets = repeated(offsets, outer);
    }
    return {Layout::strided(length, dimensions), offsets};
  }

  Model indexed() {
    std::vector<Block> blocks(up_to(12) == 0 ? 200 : up_to(8)); // a long list is shared, not copied
    Offsets offsets;
    std::ptrdiff_t at = between(-4, 4);
    for (Block& block : blocks) {
      block = {at += up_to(3) == 0 ? between(-9, 9) : between(0, 1), up_to(2)};
      for (std::size_t i = 0; i < block.length; ++i, ++at) {
        offsets.insert(offsets.end(), {2 * at, 2 * at + 1});
      }
    }
    return {Layout::indexed<std::uint16_t>(blocks), offsets};
  }

  Model shifted(const Model& inner) {
    const std::ptrdiff_t shift = between(-20, 20);
    Model model{inner.layout.shifted(shift), inner.offsets};
    for (std::ptrdiff_t& offset : model.offsets) {
      offset += shift;
    }
    return model;
  }

  Model cut_short(Model inner) {
    const std::size_t bytes = up_to(inner.offsets.size() + 2);
    inner.offsets.resize(std::min(bytes, inner.offsets.size()));
    return {inner.layout.first(bytes), inner.offsets};
  }

  Model concatenated(int depth) {
    std::vector<Layout> parts(count());
    Offsets offsets;
    Model part;
    for (Layout& layout : parts) {
      part = part.offsets.empty() || up_to(1) == 0 ? model(depth - 1) : shifted(part);
      layout = part.layout;
      offsets.insert(offsets.end(), part.offsets.begin(), part.offsets.end());
    }
    return {Layout::concatenate(parts), offsets};
  }

  std::mt19937 random_;
};

template <class Check> void for_random_layouts(Check check) {
  for (unsigned seed = 0; seed < 4000 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message{} << "seed " << seed);
    Generator generator{seed};
    check(generator.model(static_cast<int>(seed % 5)), generator);
  }
}

/// Exactly the bytes between a layout's bounds, so that a sanitizer sees any stray access.
struct Buffer {
  Buffer(const Layout& layout, Generator& generator)
      : lower{layout.lower_bound()}, bytes{generator.memory(
                                         static_cast<std::size_t>(layout.upper_bound() - lower))} {}
  std::byte* base() { return displaced(bytes.data(), -lower); }
  std::byte& operator[](std::ptrdiff_t at) {
    return bytes.at(static_cast<std::size_t>(at - lower));
  }

  std::ptrdiff_t lower;
  Memory bytes;
};

std::size_t runs_in(const Layout& layout) {
  std::size_t runs = 0;
  for (Cursor cursor{&layout, 0}; cursor.remaining() != 0; ++runs) {
    cursor.next(cursor.remaining());
  }
  return runs;
}

TEST(RandomLayout, HasTheModelsSizeBoundsAndContiguity) {
  for_random_layouts([](const Model& model, Generator&) {
    const Offsets& offsets = model.offsets;
    const auto [low, high] = std::minmax_element(offsets.begin(), offsets.end());
    const auto gap = [](std::ptrdiff_t a, std::ptrdiff_t b) { return b != a + 1; };
    EXPECT_EQ(model.layout.size(), offsets.size());
    EXPECT_EQ(model.layout.lower_bound(), offsets.empty() ? 0 : *low);
    EXPECT_EQ(model.layout.upper_bound(), offsets.empty() ? 0 : *high + 1);
    EXPECT_EQ(model.layout.is_contiguous(),
              std::adjacent_find(offsets.begin(), offsets.end(), gap) == offsets.end());
  });
}

TEST(RandomLayout, CursorYieldsTheModelsBytesUnderAnyLimit) {
  for_random_layouts([](const Model& model, Generator& generator) {
    Offsets seen;
    for (Cursor cursor{&model.layout, 0}; cursor.remaining() != 0;) {
      const std::size_t limit = 1 + generator.up_to(40);
      const farside::Run run = cursor.next(limit);
      ASSERT_TRUE(run.bytes() >= 1 && run.bytes() <= limit);
      for (std::uint64_t i = 0; i < run.bytes(); ++i) {
        seen.push_back(run.offset_of(i / run.length) + static_cast<std::int64_t>(i % run.length));
      }
      ASSERT_EQ(cursor.remaining(), model.offsets.size() - seen.size());
    }
    EXPECT_EQ(seen, model.offsets);
  });
}

TEST(RandomLayout, HoldsWholeElementsExactlyIfEveryRunDoes) {
  for_random_layouts([](const Model& model, Generator& generator) {
    const std::size_t element = 2 + generator.up_to(2);
    bool whole = true;
    for (Cursor cursor{&model.layout, 0}; cursor.remaining() != 0;) {
      whole = cursor.next(cursor.remaining()).length % element == 0 && whole;
    }
    EXPECT_EQ(holds_whole_elements(model.layout, element), whole);
  });
}

TEST(RandomLayout, PacksAndUnpacksWholeAndInPieces) {
  for_random_layouts([](const Model& model, Generator& generator) {
    const std::size_t size = model.offsets.size();
    Buffer memory{model.layout, generator};
    Buffer unpacked = memory;
    const Memory fresh = generator.memory(size);
    Memory packed;
    for (std::size_t i = 0; i < size; ++i) {
      packed.push_back(memory[model.offsets[i]]);
      unpacked[model.offsets[i]] = fresh[i];
    }

    Memory out(size);
    Buffer written = memory;
    model.layout.pack(memory.base(), out.data());
    model.layout.unpack(fresh.data(), written.base());
    EXPECT_EQ(out, packed);
    EXPECT_EQ(written.bytes, unpacked.bytes);

    out.assign(size, {});
    written = memory;
    for (Cursor reader{&model.layout, 0}, writer = reader; reader.remaining() != 0;) {
      const std::size_t at = size - reader.remaining();
      const std::size_t piece = std::min(generator.up_to(100), reader.remaining());
      reader.pack(memory.base(), &out[at], piece);
      writer.unpack(&fresh[at], written.base(), piece);
    }
    EXPECT_EQ(out, packed);
    EXPECT_EQ(written.bytes, unpacked.bytes);
  });
}

TEST(RandomLayout, CopiesToAndFromAnyOther) {
  for_random_layouts([](const Model& from, Generator& generator) {
    const Model to = generator.model(static_cast<int>(generator.up_to(2)));
    const std::size_t size = std::min(from.offsets.size(), to.offsets.size());
    Buffer source{from.layout, generator};
    Buffer target{to.layout, generator};
    Buffer in_steps = target;
    Buffer expected = target;
    for (std::size_t i = 0; i < size; ++i) {
      expected[to.offsets[i]] = source[from.offsets[i]];
    }
    copy_between(target.base(), &to.layout, source.base(), &from.layout, size);
    EXPECT_EQ(target.bytes, expected.bytes);

    Memory first(size);
    Memory second(size);
    copy_between(first.data(), nullptr, source.base(), &from.layout, size);
    copy_between(second.data(), nullptr, first.data(), nullptr, size);
    copy_between(in_steps.base(), &to.layout, second.data(), nullptr, size);
    EXPECT_EQ(in_steps.bytes, expected.bytes);
  });
}

TEST(Layout, CopiesALongBlockThatOverlapsItselfInEitherDirection) {
  constexpr std::size_t length = 700'001;
  constexpr std::size_t from = 800'000;
  const Memory before = Generator{1}.memory(2'300'000);
  for (const std::size_t to :
       {from - length, from - 1, from + 1, from + length - 1, from + length}) {
    Memory memory = before;
    Memory expected = before;
    std::copy_n(&before[from], length, &expected[to]);
    copy_blocks(&memory[to], 0, &memory[from], 0, length, 1);
    EXPECT_TRUE(memory == expected) << "to " << to;
  }
}

TEST(Layout, CopiesBlocksOfEveryLengthAndLeavesTheGaps) {
  const Memory source = Generator{1}.memory(1000);
  for (std::size_t length = 0; length <= 130; ++length) {
    Memory target(1000);
    Memory expected = target;
    for (std::size_t i = 0; i < 7; ++i) {
      std::copy_n(&source[801 - 131 * i], length, &expected[3 + 140 * i]);
    }
    copy_blocks(&target[3], 140, &source[801], -131, length, 7);
    ASSERT_EQ(target, expected) << length;
  }
}

TEST(Layout, MergesWhatIsRegular) {
  EXPECT_TRUE(Layout::strided<double>(4, {{5, 4}, {1, 99}, {6, 20}}).is_contiguous());
  EXPECT_EQ(runs_in(Layout::strided<double>(1, {{10, 8}, {10, 80}})), 1);
  EXPECT_EQ(runs_in(Layout::strided<double>(2, {{10, 8}, {7, 100}})), 7);

  std::vector<Block> pairs;
  std::vector<Layout> columns;
  for (std::ptrdiff_t i = 0; i < 100'000; ++i) {
    pairs.push_back({-8 * (i / 2) + i % 2, 1});
    columns.push_back(Layout::strided(1, {{4, 3}}).shifted(12 * i));
  }
  EXPECT_EQ(runs_in(Layout::indexed<float>(pairs)), 1);
  EXPECT_EQ(runs_in(Layout::concatenate(columns)), 1);
}

TEST(Layout, DescribesExabytesByTheirDimensions) {
  constexpr std::size_t n = 1 << 19;
  const Layout cube = Layout::strided(n, {{n, 1L << 20}, {n, 1L << 40}});
  EXPECT_EQ(cube.size(), n * n * n);
  EXPECT_EQ(Layout::concatenate(std::array{Layout{}, cube}).size(), cube.size());
  EXPECT_EQ(Cursor(&cube, 0).next(std::size_t{1} << 33).count, 1 << 14);
}

TEST(Layout, TakesAbsoluteAddressesFromANullBase) {
  const int a = 7;
  const int b = 9;
  std::array<int, 2> packed{};
  Layout::indexed({{reinterpret_cast<std::ptrdiff_t>(&b), sizeof b},
                   {reinterpret_cast<std::ptrdiff_t>(&a), sizeof a}})
      .pack(nullptr, packed.data());
  EXPECT_EQ(packed, (std::array{9, 7}));
}

TEST(Layout, RefusesOverflow) {
  const auto overflows = [](auto make) {
    expect_error(ErrorCode::invalid_argument, "overflow", make);
  };
  const Layout half = Layout::contiguous(most / 2 + 1);
  overflows([] { return Layout::contiguous<double>(most / 4); });
  overflows([] { return Layout::strided<double>(1, {{2, most / 4}}); });
  overflows([] { return Layout::strided(1, {{4, -most / 2}}); });
  overflows([] { return Layout::strided(1, {{1UL << 32, 0}, {1UL << 32, 0}}); });
  overflows([] { return Layout::indexed({{most, 1}}); });
  overflows([] { return Layout::indexed({{-most, 1}, {most - 1, 1}}); });
  overflows([&] { return half.shifted(most); });
  overflows([&] { return Layout::concatenate(std::array{half, half}); });
}

TEST(Layout, StatesItsLimits) {
  Layout deep = Layout::contiguous(1);
  for (std::size_t d = 0; d < Layout::max_dimensions; ++d) {
    deep = deep.repeated({2, 3});
  }
  EXPECT_EQ(deep.size(), std::size_t{1} << Layout::max_dimensions);
  expect_error(ErrorCode::limit_exceeded, "32 dimensions", [&] { return deep.repeated({2, 3}); });
}

// Unrolled, any of these would take terabytes.
TEST(Layout, NestsWithoutUnrolling) {
  constexpr std::size_t count = std::size_t{1} << 40;
  const Layout records = Layout::indexed({{0, 4}, {8, 2}}).repeated({count, 16}).shifted(64);
  const Layout file = Layout::concatenate(std::array{Layout::contiguous(10), records});
  EXPECT_EQ(file.size(), 10 + 6 * count);
  const Layout start = file.repeated({3, 1L << 50}).first(file.size() + 10 + 6 * (count / 2) + 5);
  EXPECT_EQ(start.upper_bound(), (1L << 50) + 64 + 16 * (count / 2) + 9);

  Layout doubled = Layout::indexed({{0, 1}, {2, 2}});
  for (int level = 0; level < 20; ++level) {
    doubled = Layout::concatenate(std::array{doubled.repeated({2, 5}), doubled.shifted(-1)});
  }
  EXPECT_EQ(doubled.size(), 3 * 3'486'784'401UL);
  EXPECT_EQ(doubled.lower_bound(), -20);
}

TEST(Layout, GrowsPartByPartWithoutGettingDeep) {
  const Layout part = Layout::indexed({{0, 1}, {2, 2}}).repeated({3, 5});
  const Memory memory = Generator{1}.memory(std::size_t{20} * 2000);
  Layout grown;
  Memory expected(std::size_t{9} * 2000);
  for (std::size_t i = 0; i < 2000; ++i) {
    grown = Layout::concatenate(std::array{grown.shifted(20), part});
    part.pack(&memory[20 * (1999 - i)], &expected[9 * i]);
  }
  EXPECT_LE(detail::LayoutData::of(grown)->depth, 16);
  Memory packed(grown.size());
  grown.pack(memory.data(), packed.data());
  EXPECT_TRUE(packed == expected);
}

} // namespace
} // namespace farside
