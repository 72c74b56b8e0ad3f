#pragma once

#include "team/courier.hpp"
#include "transport/server/exposure.hpp"
#include "window/health.hpp"
#include "window/regions.hpp"
#include "window/segments.hpp"

#include <functional>
#include <mutex>
#include <set>

namespace farside::detail {

/// This rank as the target of a window: its segment or its regions, as the server and the back
/// ends reach them. Its state is under the server's lock, which the public calls take.
class ExposedMemory final : public transport::Exposure {
public:
  ExposedMemory(const Segments& segments, const team::Courier& courier, Health& health);
  ~ExposedMemory() override { withdraw(); }

  /// Ends a lease on `rank`'s `region`, or this rank's with `rank`. False if it must be tried
  /// again.
  using EndLease = std::function<bool(int rank, std::uint64_t region)>;

  /// From now on other ranks are served. `locks` gets the questions that are not about memory.
  void expose(transport::Respondent& locks, EndLease give_back);
  /// Empty where there is no native access. A dynamic window's is that of its directory.
  [[nodiscard]] Bytes key(transport::Via via) const;
  [[nodiscard]] Bytes control_key() const;
  /// In a window whose ranks ask for keys: those that have been given one.
  [[nodiscard]] std::vector<int> key_holders() const;
  void withdraw() noexcept;
  /// Once a signal or an epoch's notice has been seen. A revoked window refuses data, but not
  /// always the word that follows it.
  void vouch_for_data(const char* call) const {
    if (has_refused) [[unlikely]] {
      health_.check_usable(call);
    }
  }

  std::uint64_t attach(std::span<std::byte> region, std::size_t unit);
  /// Recalls its leases, and waits for the native transfers under way. Those of a revoked window
  /// are never unpinned, so there it calls `await_quiet` instead.
  void detach(const void* base, const EndLease& recall, const std::function<void()>& await_quiet);
  /// Calls `use` with the address of these bytes, and holds off a detach meanwhile. False if they
  /// are not all attached.
  template <class Use> bool with_attached(std::uint64_t offset, std::uint64_t bytes, Use use) {
    const std::scoped_lock lock{server().lock};
    std::byte* const first = regions_.locate(offset, bytes);
    if (first != nullptr) {
      use(first);
    }
    return first != nullptr;
  }

  std::optional<Bytes> answer(const transport::wire::Call& call, transport::Via via) override;
  void revoke(int by) noexcept override { health_.mark_revoked(by); }
  bool resume() override { return locks_->resume(); }

private:
  [[nodiscard]] std::byte* locate_attached(std::uint64_t offset,
                                           std::uint64_t bytes) const noexcept override {
    return regions_.locate(offset, bytes);
  }
  [[nodiscard]] transport::Server& server() const noexcept { return courier_.engine().server(); }
  /// Back ends register memory with the first worker's channels, and so under its lock.
  [[nodiscard]] auto lock_back_ends() const {
    return std::unique_lock{courier_.engine().first_worker().lock};
  }
  [[nodiscard]] Registrations register_memory(std::span<std::byte> bytes) const;
  [[nodiscard]] Bytes packed_key(transport::Via via) const;
  Bytes keys(const transport::wire::Call& call, transport::Via via);
  void note_holder(int rank);
  Bytes pin(const transport::wire::Call& call, transport::Via via);
  Bytes lease(const transport::wire::Call& call);
  void unpin(const transport::wire::Call& call) noexcept;

  const Segments& segments_;
  const team::Courier& courier_;
  Health& health_;
  transport::Respondent* locks_ = nullptr; ///< null unless it is exposed
  EndLease give_back_;
  Registrations registrations_;
  std::unique_ptr<transport::Registration> control_;
  std::optional<Directory> directory_;
  Regions regions_;
  std::set<int> key_holders_;
};

} // namespace farside::detail
