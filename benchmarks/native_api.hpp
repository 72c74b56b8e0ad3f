#pragma once

// The patterns' calls in farside's own API. mpi_api.hpp has the same names.

#include "harness.hpp"

#include <farside/memory.hpp>
#include <farside/runtime.hpp>
#include <farside/window.hpp>

#include <optional>
#include <utility>

namespace bench {

class NativeWorld final : public World {
public:
  explicit NativeWorld(farside::Runtime runtime)
      : World{runtime.world().rank(), runtime.world().size()}, runtime_{std::move(runtime)},
        team_{runtime_.world()} {}

  void barrier() override { team_.barrier(); }
  std::vector<Word> gather(Word value) override { return team_.allgather(value); }
  [[nodiscard]] const farside::Team& team() const { return team_; }

private:
  friend class NativeWindow;
  farside::Runtime runtime_;
  farside::Team team_;
};

class NativeWindow {
public:
  static constexpr bool native = true;

  class Shape {
  public:
    Shape(std::size_t words, std::size_t stride) {
      options_.target =
          farside::Layout::strided<Word>(1, {{words, static_cast<std::ptrdiff_t>(stride)}});
    }
    explicit Shape(std::span<const int> indices) {
      std::vector<farside::Block> blocks;
      blocks.reserve(indices.size());
      for (const int index : indices) {
        blocks.push_back({index, 1});
      }
      options_.target = farside::Layout::indexed<Word>(blocks);
    }

  private:
    friend NativeWindow;
    farside::AccessOptions options_;
  };

  using Group = std::span<const int>;

  class Lane {
  public:
    Lane(NativeWindow& window, bool shared)
        : context_{shared ? std::nullopt : std::optional{window.world_.runtime_.context()}},
          view_{context_ ? window.window_.on(*context_)
                         : farside::View<Word>{window.window_.raw()}} {}
    [[gnu::always_inline]] void put(const Word& value, int rank, std::size_t index) {
      view_.put(value, {rank, index});
    }
    [[gnu::always_inline]] void flush(int rank) { view_.flush(rank); }

  private:
    std::optional<farside::Context> context_;
    farside::View<Word> view_;
  };

  static void* allocate_memory(std::size_t bytes) { return farside::allocate_memory(bytes); }
  static void free_memory(void* memory) { farside::free_memory(memory); }

  /// `world` is a NativeWorld: `native_suite` hands out the two together.
  NativeWindow(World& world, std::size_t words, Memory memory)
      : world_{static_cast<NativeWorld&>(world)} {
    using Window = farside::Window<Word>;
    if (memory == Memory::allocate) {
      window_ = Window::allocate(world_.team_, words);
      local_ = window_.local();
    } else if (memory == Memory::alloc_mem) {
      mappable_.resize(words);
      local_ = mappable_;
      window_ = Window::create(world_.team_, local_);
    } else {
      buffer_ = Buffer{words};
      local_ = buffer_.words();
      if (memory == Memory::create) {
        window_ = Window::create(world_.team_, local_);
      } else {
        window_ = Window::create_dynamic(world_.team_);
        first_ = attach(local_);
      }
    }
  }

  [[nodiscard]] std::span<Word> local() const { return local_; }
  [[nodiscard]] std::size_t first() const { return first_; }
  std::size_t attach(std::span<Word> region) { return window_.attach(region); }
  void detach(std::span<Word> region) { window_.detach(region); }

  [[gnu::always_inline]] void put(const Word& value, int rank, std::size_t index) {
    window_.put(value, {rank, index});
  }
  [[gnu::always_inline]] void get(Word& result, int rank, std::size_t index) {
    result = window_.get({rank, index});
  }
  [[gnu::always_inline]] void add(const Word& value, int rank, std::size_t index) {
    window_.accumulate(farside::sum, value, {rank, index});
  }
  [[gnu::always_inline]] void fetch_add(const Word& value, Word& result, int rank,
                                        std::size_t index) {
    result = window_.fetch(farside::sum, value, {rank, index});
  }
  [[gnu::always_inline]] void compare_swap(const Word& expected, const Word& desired, Word& result,
                                           int rank, std::size_t index) {
    result = window_.compare_swap(expected, desired, {rank, index});
  }

  /// These two leave the result to a flush.
  [[gnu::always_inline]] void start_get(Word& result, int rank, std::size_t index) {
    window_.get(std::span{&result, 1}, {rank, index});
  }
  [[gnu::always_inline]] void start_fetch_add(const Word& value, Word& result, int rank,
                                              std::size_t index) {
    window_.get_accumulate(farside::sum, {&value, 1}, {&result, 1}, {rank, index});
  }

  [[gnu::always_inline]] void put_bytes(std::span<const std::byte> source, int rank,
                                        std::size_t offset) {
    window_.raw().put(source.data(), source.size(), {rank, offset});
  }
  [[gnu::always_inline]] void get_bytes(std::span<std::byte> result, int rank, std::size_t offset) {
    window_.raw().get(result.data(), result.size(), {rank, offset});
  }
  void put(std::span<const Word> source, const Shape& shape, int rank, std::size_t index) {
    window_.put(source, {rank, index}, shape.options_);
  }
  void add(std::span<const Word> source, int rank, std::size_t index) {
    window_.accumulate(farside::sum, source, {rank, index});
  }
  void get_add(std::span<const Word> source, std::span<Word> result, int rank, std::size_t index) {
    window_.get_accumulate(farside::sum, source, result, {rank, index});
  }

  /// A native window is open from its creation.
  void open() {}
  void close() { window_.flush(); }
  [[gnu::always_inline]] void flush(int rank) { window_.flush(rank); }
  [[gnu::always_inline]] void flush_local(int rank) { window_.flush_local(rank); }
  [[gnu::always_inline]] void flush_all() { window_.flush(); }
  void defer_locks() { lock_options_.deferred = true; }
  void lock(int rank) { window_.lock(rank, lock_options_).detach(); }
  void unlock(int rank) { window_.unlock(rank); }
  void lock_all() { window_.lock_all().detach(); }
  void unlock_all() { window_.unlock_all(); }
  void fence() { window_.fence(); }
  void post(Group origins) { window_.post(origins); }
  void start(Group targets) { window_.start(targets); }
  void complete() { window_.complete(); }
  void wait() { window_.wait(); }
  void poll() { window_.sync(); }

  // What MPI lacks.

  void put_with_signal(std::span<const Word> source, int rank, std::size_t index) {
    window_.put(source, {rank, index}, {.signal = farside::Signal{}});
    if (source.size_bytes() > farside::copied_source_bytes) {
      window_.flush_local(rank);
    }
  }
  void wait_for_signals(Word count) {
    window_.wait_signal({.value = static_cast<std::uint64_t>(count)});
  }
  [[nodiscard]] Word messages_sent() const {
    const farside::Stats stats = world_.runtime_.stats();
    return static_cast<Word>(stats.shm_messages + stats.network_messages);
  }

private:
  NativeWorld& world_;
  Buffer buffer_;
  std::vector<Word, farside::Allocator<Word>> mappable_;
  farside::Window<Word> window_; // after the memory, which must outlive it
  std::span<Word> local_;
  std::size_t first_ = 0;
  farside::LockOptions lock_options_;
};

} // namespace bench
