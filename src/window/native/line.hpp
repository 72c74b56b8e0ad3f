#pragma once

#include "core/first_error.hpp"
#include "window/access/targets.hpp"

namespace farside::detail {

/// Whose a native operation is, which says what waits for it.
enum class Purpose : std::uint8_t {
  own,       ///< farside's: no flush does
  copied,    ///< the program's, with a source that is kept: a remote flush
  borrowing, ///< the program's, on its own buffers: any flush
};

/// One thread's hold on one target, under the worker's lock. Each wait gives the lock up meanwhile.
struct Line {
  Targets& targets;
  Targets::Guard& guard;
  Target& target;

  [[nodiscard]] transport::Stream& stream() const noexcept { return *target.stream; }
  [[nodiscard]] transport::Natives& natives() const noexcept { return stream().natives(); }
  [[nodiscard]] transport::Channel& channel() const noexcept { return stream().lane().channel(); }
  [[nodiscard]] transport::RemoteMemory at(transport::RemoteKey& key, std::uint64_t offset) const {
    return {stream().lane().outbox().endpoint(stream().route()), key, offset};
  }

  /// Null if there is no native access.
  [[nodiscard]] transport::RemoteKey* segment_key() const {
    need_keys();
    return target.key->get();
  }
  /// False if the target is lost.
  [[nodiscard]] bool has_keys() const {
    return target.key || targets.fetch_keys(guard, target, "an operation");
  }
  /// The same, but throws.
  void need_keys() const {
    if (!has_keys()) [[unlikely]] {
      targets.conclude(guard, target, {}, "an operation");
    }
  }

  /// Until all up to that number have finished.
  void await_natives(std::uint64_t last, const char* call = "an operation") const {
    targets.await(guard, target, call, [&] { return natives().retired() >= last; });
  }

  /// Runs `work`, whose operations use `buffers`. If it throws, those stay for as long as the card
  /// may touch them.
  template <class Work> void lend(std::shared_ptr<void> buffers, Work work) const {
    FirstError errors;
    if (!errors.run(work)) {
      targets.land_natives(guard, target);
      stream().dispose(std::move(buffers));
    }
    errors.rethrow();
  }

  /// Has `start` post a flight, for as long as it is refused. False if the target is lost.
  template <class Start> bool try_post(transport::Tracker* tracker, Start start) const {
    Health& health = targets.health();
    const bool posted = targets.try_await(guard, target, "an operation", [&] {
      try {
        return natives().post(tracker, health.natives_in_flight, [&](auto& flight) {
          // The flight is counted by now, so whoever revokes either waits for it or is seen here.
          return health.is_revoked() ? transport::Post::retry : start(flight);
        });
      } catch (const Error& error) {
        if (error.code() != ErrorCode::peer_failed) {
          throw;
        }
        stream().peer().lose(text("cannot be reached: ", error.what()));
        stream().check_health();
        return false;
      }
    });
    target.posted = natives().posted();
    return posted;
  }

  /// The same, but throws.
  template <class Start>
  void post(Purpose purpose, transport::Tracker* tracker, Start start) const {
    if (!try_post(tracker, [&](transport::Natives::Flight& flight) {
          if (purpose != Purpose::own) {
            targets.soil(target);
          }
          return start(flight);
        })) {
      targets.conclude(guard, target, {}, "an operation");
    }
    if (purpose != Purpose::own) {
      target.issued.natives = target.posted;
      target.borrowing = purpose == Purpose::borrowing ? target.posted : target.borrowing;
    }
    if (tracker != nullptr && natives().retired() != target.posted) {
      targets.engine().hand_over(targets.worker());
    }
  }

  /// For the program's operation that has just been posted.
  void leave_footprint(const Transfer& transfer) const {
    target.footprints.add(transfer, target.posted);
    target.planned_in = 0; // a word that joined an open command would not look at it
  }
};

} // namespace farside::detail
