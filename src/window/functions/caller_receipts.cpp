// How calls end: by their receipts, or written off.

#include "window/functions/caller.hpp"

#include <stdexcept>

namespace farside::detail {

using letters::Head;
using letters::Outcome;

void Caller::settle(Outlet& outlet, Outcome outcome, ByteSpan text) {
  std::optional<transport::Failure> failure;
  if (outcome != Outcome::returned) {
    ByteReader in{text};
    const int lost = in.value<int>();
    const int revoker = in.value<int>();
    failure = {lost != no_rank ? ErrorCode::peer_failed : ErrorCode::function_failed, in.string(),
               revoker, lost};
  }
  if (outcome != Outcome::failed_unawaited) {
    const Awaited awaited = outlet.awaited.front();
    outlet.awaited.pop_front();
    try {
      if (!failure && awaited.delivery.store != nullptr) {
        awaited.delivery.store(awaited.delivery, text);
      }
    } catch (const std::exception& error) {
      failure = {ErrorCode::function_failed,
                 farside::text("returned a result that could not be stored: ", error.what())};
    }
    if (awaited.tracker.settle(failure ? &*failure : nullptr)) {
      return;
    }
  }
  if (failure) {
    health_.keep(health_.error_from(*failure, outlet.rank, "call"));
  }
}

bool Caller::accept_receipt(int rank, ByteSpan receipt) try {
  if (is_cancelled_ || courier_.roster().peer(rank).is_lost()) {
    return true; // its calls are written off, or soon will be
  }
  ByteReader in{receipt};
  const auto head = in.value<Head>();
  if (head.finished == letters::refused) {
    accept_refusal(rank, head.generation);
    return true;
  }
  Generation& generation = head.generation == 0 ? first_ : later_.at(head.generation);
  Outlet& outlet = generation.outlets.at(rank);
  while (!in.empty()) {
    const auto outcome = in.value<Outcome>();
    if (outcome != Outcome::failed_unawaited && outlet.awaited.empty()) {
      return false;
    }
    settle(outlet, outcome, in.bytes());
  }
  if (head.finished != 0) {
    if (outlet.finished == outlet.sent || cost_of(head.finished) > outlet.owed) {
      return false;
    }
    ++outlet.finished;
    outlet.owed -= cost_of(head.finished);
    recount(outlet);
    retire(generation);
  }
  return true;
} catch (const std::out_of_range&) {
  return false;
}

template <class Visit> void Caller::for_each_outlet(Visit visit) {
  const auto visit_all = [&](Generation& generation) {
    for (auto& [rank, outlet] : generation.outlets) {
      if (outlet.is_busy) {
        visit(outlet);
      }
    }
    retire(generation);
  };
  if (first_.busy != 0) {
    visit_all(first_);
  }
  for (auto each = later_.begin(); each != later_.end();) {
    visit_all((each++)->second);
  }
}

void Caller::write_off(Outlet& outlet, const transport::Failure& failure) noexcept {
  for (; !outlet.awaited.empty(); outlet.awaited.pop_front()) {
    outlet.awaited.front().tracker.settle(&failure);
  }
  outlet.cursor = outlet.end = nullptr;
  outlet.series_at = outlet.function = outlet.calls = outlet.owed = 0;
  outlet.finished = ++outlet.sent; // the open bundle too
  if (std::exchange(outlet.is_listed, false)) {
    std::erase(open_, &outlet);
    if (open_.empty()) {
      worker().unlist(*this);
    }
  }
  recount(outlet);
}

void Caller::accept_refusal(int rank, std::uint64_t generation) {
  const transport::Failure failure{ErrorCode::revoked, text("no longer serves the window")};
  for_each_outlet([&](Outlet& outlet) {
    if (outlet.rank == rank && outlet.generation.number == generation) {
      health_.keep(health_.error_from(failure, rank, "call"));
      write_off(outlet, failure);
    }
  });
}

void Caller::check_targets() {
  if (health_.is_revoked()) {
    return write_off_all();
  }
  for_each_outlet([this](Outlet& outlet) {
    transport::Peer& peer = courier_.roster().peer(outlet.rank);
    if (peer.is_lost()) {
      const transport::Failure failure{ErrorCode::peer_failed, text(peer.cause())};
      health_.keep(health_.error_from(failure, outlet.rank, "call"));
      write_off(outlet, failure);
    } else if (std::exchange(outlet.seen, outlet.finished + 1) == outlet.finished + 1) {
      courier_.engine().watch(peer);
    }
  });
}

void Caller::cancel() {
  const Guard guard{lock_};
  write_off_all();
}

void Caller::write_off_all() {
  const transport::Failure failure{ErrorCode::revoked,
                                   text("was not waited for: the window is revoked")};
  is_cancelled_ = true;
  must_pause_ = true;
  for_each_outlet([&](Outlet& outlet) { write_off(outlet, failure); });
}

} // namespace farside::detail
