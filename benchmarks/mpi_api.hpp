#pragma once

// The patterns' calls in MPI. native_api.hpp has the same names. MPI's errors end the job.

#include "harness.hpp"

#include <mpi.h>

#include <exception>

namespace bench {

class MpiWindow {
public:
  static constexpr bool native = false;

  /// Where the words of a contiguous source go in the target.
  class Shape {
  public:
    Shape(std::size_t words, std::size_t stride) {
      MPI_Type_vector(as_int(words), 1, as_int(stride), MPI_INT64_T, &type_);
      MPI_Type_commit(&type_);
    }
    explicit Shape(std::span<const int> indices) {
      MPI_Type_create_indexed_block(as_int(indices.size()), 1, indices.data(), MPI_INT64_T, &type_);
      MPI_Type_commit(&type_);
    }
    Shape(const Shape&) = delete;
    Shape& operator=(const Shape&) = delete;
    ~Shape() { MPI_Type_free(&type_); }

  private:
    friend MpiWindow;
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
  };

  /// The partners of post or start.
  class Group {
  public:
    explicit Group(std::span<const int> ranks) {
      MPI_Group world = MPI_GROUP_NULL;
      MPI_Comm_group(MPI_COMM_WORLD, &world);
      MPI_Group_incl(world, as_int(ranks.size()), ranks.data(), &group_);
      MPI_Group_free(&world);
    }
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group() {
      if (group_ != MPI_GROUP_EMPTY) {
        MPI_Group_free(&group_);
      }
    }

  private:
    friend MpiWindow;
    MPI_Group group_ = MPI_GROUP_NULL;
  };

  /// A thread's way to the window. MPI has no contexts.
  class Lane {
  public:
    Lane(MpiWindow& window, bool /*shared*/) : window_{window} {}
    void put(const Word& value, int rank, std::size_t index) { window_.put(value, rank, index); }
    void flush(int rank) { window_.flush(rank); }

  private:
    MpiWindow& window_;
  };

  static void* allocate_memory(std::size_t bytes) {
    void* memory = nullptr;
    MPI_Alloc_mem(static_cast<MPI_Aint>(bytes), MPI_INFO_NULL, &memory);
    return memory;
  }
  static void free_memory(void* memory) { MPI_Free_mem(memory); }

  /// Collective. A dynamic window has `words` attached.
  MpiWindow(World& /*world*/, std::size_t words, Memory memory) : memory_{memory} {
    const auto bytes = static_cast<MPI_Aint>(words * sizeof(Word));
    Word* base = nullptr;
    if (memory == Memory::create || memory == Memory::dynamic) {
      buffer_ = Buffer{words};
      base = buffer_.words().data();
    } else if (memory == Memory::alloc_mem) {
      MPI_Alloc_mem(bytes, MPI_INFO_NULL, &base);
    }
    if (memory == Memory::allocate) {
      MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window_);
    } else if (memory == Memory::dynamic) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
      first_ = attach(buffer_.words());
    } else {
      MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
    }
    local_ = {base, words};
  }
  MpiWindow(const MpiWindow&) = delete;
  MpiWindow& operator=(const MpiWindow&) = delete;
  ~MpiWindow() {
    if (std::uncaught_exceptions() > 0) {
      return; // the job is about to be aborted, and the other ranks may never come
    }
    MPI_Win_free(&window_);
    if (memory_ == Memory::alloc_mem) {
      MPI_Free_mem(local_.data());
    }
  }

  [[nodiscard]] std::span<Word> local() const { return local_; }
  /// The index at which other ranks reach `local()`.
  [[nodiscard]] std::size_t first() const { return first_; }

  std::size_t attach(std::span<Word> region) {
    MPI_Win_attach(window_, region.data(), static_cast<MPI_Aint>(region.size_bytes()));
    MPI_Aint address = 0;
    MPI_Get_address(region.data(), &address);
    return static_cast<std::size_t>(address) / sizeof(Word);
  }
  void detach(std::span<Word> region) { MPI_Win_detach(window_, region.data()); }

  // Operands must live, and results arrive, as in MPI: by the next synchronisation.

  void put(const Word& value, int rank, std::size_t index) {
    MPI_Put(&value, 1, MPI_INT64_T, rank, at(index), 1, MPI_INT64_T, window_);
  }
  void get(Word& result, int rank, std::size_t index) {
    MPI_Get(&result, 1, MPI_INT64_T, rank, at(index), 1, MPI_INT64_T, window_);
  }
  void add(const Word& value, int rank, std::size_t index) { add({&value, 1}, rank, index); }
  void fetch_add(const Word& value, Word& result, int rank, std::size_t index) {
    MPI_Fetch_and_op(&value, &result, MPI_INT64_T, rank, at(index), MPI_SUM, window_);
  }
  void compare_swap(const Word& expected, const Word& desired, Word& result, int rank,
                    std::size_t index) {
    MPI_Compare_and_swap(&desired, &expected, &result, MPI_INT64_T, rank, at(index), window_);
  }

  void start_get(Word& result, int rank, std::size_t index) { get(result, rank, index); }
  void start_fetch_add(const Word& value, Word& result, int rank, std::size_t index) {
    fetch_add(value, result, rank, index);
  }

  void put_bytes(std::span<const std::byte> source, int rank, std::size_t offset) {
    const int count = as_int(source.size());
    MPI_Put(source.data(), count, MPI_BYTE, rank, static_cast<MPI_Aint>(offset), count, MPI_BYTE,
            window_);
  }
  void get_bytes(std::span<std::byte> result, int rank, std::size_t offset) {
    const int count = as_int(result.size());
    MPI_Get(result.data(), count, MPI_BYTE, rank, static_cast<MPI_Aint>(offset), count, MPI_BYTE,
            window_);
  }
  void put(std::span<const Word> source, const Shape& shape, int rank, std::size_t index) {
    MPI_Put(source.data(), as_int(source.size()), MPI_INT64_T, rank, at(index), 1, shape.type_,
            window_);
  }
  void add(std::span<const Word> source, int rank, std::size_t index) {
    const int count = as_int(source.size());
    MPI_Accumulate(source.data(), count, MPI_INT64_T, rank, at(index), count, MPI_INT64_T, MPI_SUM,
                   window_);
  }
  void get_add(std::span<const Word> source, std::span<Word> result, int rank, std::size_t index) {
    const int count = as_int(source.size());
    MPI_Get_accumulate(source.data(), count, MPI_INT64_T, result.data(), count, MPI_INT64_T, rank,
                       at(index), count, MPI_INT64_T, MPI_SUM, window_);
  }

  /// Around a stretch of flushes.
  void open() { lock_all(); }
  void close() { unlock_all(); }
  void flush(int rank) { MPI_Win_flush(rank, window_); }
  void flush_local(int rank) { MPI_Win_flush_local(rank, window_); }
  void flush_all() { MPI_Win_flush_all(window_); }
  /// Collective. As FARSIDE_DEFERRED_LOCKS=1, for this window. Other libraries ignore the key.
  void defer_locks() {
    MPI_Info hints = MPI_INFO_NULL;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "farside_deferred_locks", "true");
    MPI_Win_set_info(window_, hints);
    MPI_Info_free(&hints);
  }
  void lock(int rank) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window_); }
  void unlock(int rank) { MPI_Win_unlock(rank, window_); }
  void lock_all() { MPI_Win_lock_all(0, window_); }
  void unlock_all() { MPI_Win_unlock_all(window_); }
  void fence() { MPI_Win_fence(0, window_); }
  void post(const Group& origins) { MPI_Win_post(origins.group_, 0, window_); }
  void start(const Group& targets) { MPI_Win_start(targets.group_, 0, window_); }
  void complete() { MPI_Win_complete(window_); }
  void wait() { MPI_Win_wait(window_); }

  /// One turn of a loop that watches local memory. MPI_Win_sync alone need not make progress.
  void poll() {
    int arrived = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
    MPI_Win_sync(window_);
  }

private:
  static int as_int(std::size_t count) { return static_cast<int>(count); }
  static MPI_Aint at(std::size_t index) { return static_cast<MPI_Aint>(index * sizeof(Word)); }

  Memory memory_;
  Buffer buffer_;
  MPI_Win window_ = MPI_WIN_NULL;
  std::span<Word> local_;
  std::size_t first_ = 0;
};

} // namespace bench
