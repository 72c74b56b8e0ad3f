#pragma once

// The command line.

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

enum class Api { native, mpi, shmem };
enum class Memory { allocate, create, alloc_mem, dynamic };
enum class Sync { flush, flush_local, lock, deferred_lock, lock_all, fence, pscw };

/// A mistake on the command line, which every rank finds alike.
class UsageError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// What holds for the patterns between two `--then`.
struct Options {
  std::vector<std::string> patterns;
  std::string label;
  std::optional<std::size_t> smallest;
  std::optional<std::size_t> largest;
  std::optional<std::size_t> iterations;
  std::size_t slices = 1; ///< of `iterations` each
  std::size_t warmup = 1;
  double seconds = 0.1;
  std::optional<std::size_t> burst;
  Memory memory = Memory::allocate;
  Sync sync = Sync::flush;
  bool shared_context = false;
  std::string interface;
};

struct CommandLine {
#ifdef FARSIDE_BENCH_NATIVE
  Api api = Api::native;
#else
  Api api = Api::mpi;
#endif
  bool validate = false;
  bool csv = false;
  bool help = false;
  std::vector<Options> runs;
};

CommandLine parse(std::span<char* const> arguments);
std::string_view usage();

std::string_view name_of(Api api);
std::string_view name_of(Memory memory);
std::string_view name_of(Sync sync);

} // namespace bench
