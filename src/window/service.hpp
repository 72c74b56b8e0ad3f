#pragma once

#include "transport/server/exposure.hpp"
#include "window/regions.hpp"

#include <farside/lock.hpp>

#include <unordered_map>
#include <vector>

namespace farside::detail {

class WindowState;

/// What a `wire::Call` can ask of a window.
enum class Question : std::uint32_t {
  /// first: a LockKind; second: a tag. If it is declined, a letter with that tag follows: empty
  /// for the grant, else the rank that poisoned the lock.
  lock,
  unlock,  ///< first: a LockMode
  holders, ///< answers who holds the lock, for a stall report
  pin,     ///< first, second: offset and bytes. Answers the region's offset and key, or nothing
  unpin,   ///< first: the region's offset
  revoke,  ///< first: who did. The answer is empty once the target touches others' memory no more
};

enum class LockKind : std::uint8_t { exclusive, shared, part_of_all };

constexpr LockMode mode_of(LockKind kind) noexcept {
  return kind == LockKind::exclusive ? LockMode::exclusive : LockMode::shared;
}

/// What a rank does for the others as the target of a window: it holds their place at its lock,
/// and keeps the regions. Its state is under the first worker's lock.
class Service final : public transport::Exposure {
public:
  explicit Service(WindowState& window);

  /// These take that lock themselves.
  void expose();
  /// Empty where there is no native access.
  [[nodiscard]] Bytes key(transport::Via via) const;
  void withdraw() noexcept;
  std::uint64_t attach(std::span<std::byte> region, std::size_t unit);
  void detach(const void* base);
  /// Poisons the lock if a remote holder is lost.
  void check_holders();

  std::optional<Bytes> answer(const transport::wire::Call& call, transport::Via via) override;
  bool resume() override;

private:
  struct Waiter {
    int rank;
    LockKind kind;
    std::uint64_t tag;
    std::uint32_t ticket;
  };

  [[nodiscard]] std::byte* locate_attached(std::uint64_t offset,
                                           std::uint64_t bytes) const noexcept override {
    return regions_.locate(offset, bytes);
  }
  [[nodiscard]] Registrations register_memory(std::span<std::byte> bytes) const;
  [[nodiscard]] std::vector<int> remote_readers() const;
  bool request_lock(int rank, LockKind kind, std::uint64_t tag);
  bool try_grant(int rank, LockKind kind);
  /// True if it waits no longer.
  bool serve(const Waiter& waiter);
  void unlock(int rank, LockMode mode);
  Bytes pin(const transport::wire::Call& call, transport::Via via);

  WindowState& window_;
  bool exposed_ = false;
  Registrations registrations_;
  Regions regions_;
  std::vector<Waiter> waiters_;
  std::unordered_map<int, int> readers_; ///< how often each remote rank holds the lock shared
};

} // namespace farside::detail
