#include "window/window_state.hpp"

#include <sched.h>

namespace farside::detail {

WindowState::WindowState(std::shared_ptr<TeamState> team, Segments segments,
                         const WindowOptions& options)
    : team_{std::move(team)}, process_{process_of(*team_)}, id_{segments.file.window},
      segments_{std::move(segments)}, own_{*segments_.find(team_->roster().rank)},
      ordered_{options.ordered}, counting_{team_->engine().settings().stats},
      revoked_by_{&segments_.header->revoked_by}, name_{options.name},
      courier_{team_->engine(), team_->roster(), id_, *this}, barrier_{courier_,
                                                                       segments_.header->barrier},
      epochs_{courier_}, gates_{*this, segments_, team_->engine().first_worker(), counting_},
      locks_{*this}, service_{*this} {}

std::string WindowState::title() const {
  const std::scoped_lock lock{mutex_};
  return name_.empty() ? text("window ", id_ - team_->id()) : text("window '", name_, "'");
}

void WindowState::rename(const std::string& name) {
  const std::scoped_lock lock{mutex_};
  name_ = name;
}

std::optional<Error> WindowState::interruption() const {
  const int rank = *revoked_by_.load() - 1;
  if (rank == no_rank) {
    return std::nullopt;
  }
  gates_.shut_all(); // who has been told once must not succeed on the direct path afterwards
  return Error{ErrorCode::revoked, text(title(), " was revoked by rank ", rank), rank};
}

void WindowState::fail_unusable() const {
  if (is_closed()) {
    fail(ErrorCode::invalid_argument, title(), " has been freed, or its runtime has shut down");
  }
  abandon_ports(); // the caller may be about to unwind past their buffers
  throw Error{*interruption()};
}

void WindowState::abandon_ports() const {
  gates_.shut_all();
  const transport::ChoreBlock block; // a callback would only come here again
  gates_.default_port().abandon();
  for (Port* port : gates_.other_ports()) {
    port->abandon();
  }
}

void WindowState::check_signal_slot(std::size_t slot) const {
  if (slot >= own_.signals.size()) {
    fail(ErrorCode::out_of_range, title(), " has no signal slot ", slot, ": it has ",
         own_.signals.size(), ", which WindowOptions::signals sets");
  }
}

Error WindowState::error_from(const transport::Failure& failure, int rank, const char* call) const {
  // A refusal can outrun the revoker's own message.
  if (std::int32_t sound = 0; roster().has(failure.revoker) && !is_closed()) {
    segments_.header->revoked_by.compare_exchange_strong(sound, failure.revoker + 1);
  }
  if (const auto revoked = interruption(); revoked && failure.code != ErrorCode::out_of_range) {
    return *revoked;
  }
  return {failure.code,
          text(courier_.describe(call), " failed: rank ", rank, " ", failure.predicate), rank};
}

void WindowState::keep(const Error& error) {
  if (const std::scoped_lock lock{mutex_}; !kept_) {
    kept_ = error;
    has_kept_ = true;
  }
  gates_.make_wary();
}

void WindowState::throw_kept() {
  if (has_kept_.load(std::memory_order_relaxed)) [[unlikely]] {
    const std::scoped_lock lock{mutex_};
    has_kept_ = false;
    if (const std::optional<Error> error = std::exchange(kept_, std::nullopt)) {
      throw Error{*error};
    }
  }
}

void WindowState::tick(bool after_loss) {
  if (after_loss) {
    for (const int rank : roster().node_ranks) {
      if (roster().peer(rank).is_lost()) {
        gates_.shut(rank);
      }
    }
  }
  if (is_revoked()) {
    // A whole tick lies between the two, for accesses that had just passed the gates.
    if (!std::exchange(noticed_revocation_, true)) {
      gates_.shut_all();
    } else if (natives_in_flight_ == 0) {
      own_.control->quiet = true;
    }
  } else if (own_.control->lock.suspected) {
    service_.check_holders();
  }
}

void WindowState::after_flush(Port& port) {
  // Without a progress thread, a program that spins on flush must serve the others.
  if (!engine().has_progress_thread() &&
      (port.attention.load(std::memory_order_relaxed) & Port::wary) != 0) {
    poll();
  }
  throw_kept();
}

void WindowState::flush(Port& port, int rank, Completion completion) {
  check_usable();
  roster().check(rank);
  if (locks_.is_gating() && &port == &default_port()) {
    locks_.force_deferred(rank, completion);
  }
  port.flush(rank, completion, completion == Completion::remote ? "flush" : "flush_local");
  if (completion == Completion::remote) {
    full_fence();
    check_alive(rank, "flush");
  }
  after_flush(port);
}

void WindowState::flush_all(Port& port, Completion completion) {
  check_usable();
  if (locks_.is_gating() && &port == &default_port()) {
    locks_.force_deferred(any_rank, completion);
  }
  port.flush_all(completion, completion == Completion::remote ? "flush" : "flush_local");
  full_fence();
  after_flush(port);
}

void WindowState::prepare_to_follow(int rank, const char* call) {
  check_usable();
  FirstError errors;
  for (Port* port : gates_.other_ports()) {
    errors.run([&] { port->flush(rank, Completion::remote, call); });
  }
  errors.run([&] { default_port().settle_natives(rank, call); });
  errors.rethrow();
}

void WindowState::complete(int rank, const char* call) {
  FirstError errors;
  errors.run([&] { prepare_to_follow(rank, call); });
  errors.run([&] { default_port().flush(rank, Completion::remote, call); });
  errors.rethrow();
  check_alive(rank, call);
  throw_kept();
}

void WindowState::complete_all(const char* call) {
  check_usable();
  FirstError errors;
  if (locks_.is_gating()) {
    errors.run([&] { locks_.force_deferred(any_rank); });
  }
  for (Port* port : gates_.other_ports()) {
    errors.run([&] { port->flush_all(Completion::remote, call); });
  }
  if (!is_calm()) {
    errors.run([&] { default_port().flush_all(Completion::remote, call); });
  }
  errors.rethrow();
  throw_kept();
}

void WindowState::fence() {
  check_usable();
  FirstError errors; // a refused operation must not keep this rank from the barrier
  // Between two ranks, the barrier's letter follows the data in its batch, and there is no third
  // rank that could leave the barrier and look before the data is there.
  const bool rides = roster().size() == 2 && roster().spans_nodes() && !locks_.is_gating();
  if (rides) {
    errors.run([&] { prepare_to_follow(1 - roster().rank, "fence"); });
    default_port().prepare_flush(1 - roster().rank);
  } else {
    errors.run([&] { complete_all("fence"); });
  }
  errors.run([&] { barrier_.pass("fence"); });
  if (rides && !is_calm()) {
    errors.run([&] { complete_all("fence"); });
  }
  if (errors.any() && is_revoked()) {
    check_usable();
  }
  errors.rethrow();
}

void WindowState::complete_epoch() {
  check_usable();
  const std::vector<int> targets = epochs_.take_targets();
  FirstError errors;
  for (const int rank : targets) {
    errors.run([&] {
      if (locks_.is_gating()) {
        locks_.force_deferred(rank);
      }
      prepare_to_follow(rank, "complete");
      default_port().prepare_flush(rank);
    });
    courier_.send(rank, sync::Tag::complete);
  }
  for (const int rank : targets) {
    errors.run([&] { complete(rank, "complete"); });
  }
  errors.rethrow();
}

void WindowState::poll() {
  if (!engine().progress(engine().first_worker()) && engine().is_crowded()) {
    ::sched_yield();
  }
}

void WindowState::tell(int rank, const transport::wire::Call& call) {
  transport::Worker& worker = engine().first_worker();
  std::unique_lock lock{worker.lock};
  transport::Peer& peer = roster().peer(rank);
  transport::Stream& stream = engine().stream(worker, peer, peer.via());
  if (stream.failure() == nullptr) {
    stream.append_call(id_, call, nullptr);
    stream.send();
    sync::see_off(engine(), worker, stream, std::move(lock));
  }
}

void WindowState::note_deferred_lock(bool begins) noexcept {
  process_.note_deferred_lock(begins);
  if (begins) {
    ++default_port().attention;
    gates_.advance_epoch();
  } else {
    --default_port().attention;
  }
}

} // namespace farside::detail
