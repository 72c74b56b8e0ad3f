// How a window ends: freed by all, revoked by one, or left behind by the dead.

#include "window/window_state.hpp"

#include <algorithm>
#include <list>

namespace farside::detail {
namespace {

/// A team keeps a freed window's file for the next, if it has at most this much for each rank.
constexpr std::size_t max_spare_share = std::size_t{256} << 10;

/// How long an ending that has gone wrong waits for the other ranks.
std::chrono::milliseconds patience(const Settings& settings) noexcept {
  return settings.peer_timeout.count() != 0 ? settings.peer_timeout : Settings{}.peer_timeout;
}

} // namespace

void WindowState::mark_revoked(int by) noexcept {
  std::int32_t sound = 0;
  segments_.header->revoked_by.compare_exchange_strong(sound, by + 1);
  gates_.shut_all();
}

void WindowState::revoke() {
  if (is_closed()) {
    fail_unusable();
  }
  if (is_revoked()) {
    return;
  }
  mark_revoked(roster().rank);
  for (int rank = 0; rank < roster().size(); ++rank) {
    if (segments_.find(rank) == nullptr) {
      tell(rank, call(Question::revoke, static_cast<std::uint64_t>(roster().rank)));
    }
  }
  abandon_ports();
}

bool WindowState::await_quiet() {
  struct Inquiry {
    int rank;
    transport::Stream* stream = nullptr;
    std::uint64_t results = 0;
    transport::Answer answer = {};
  };
  // Ranks of this node have mappings of their own, which keep farside's memory alive for them.
  std::list<Inquiry> open;
  for (int rank = 0; rank < roster().size(); ++rank) {
    if (rank != roster().rank && (segments_.find(rank) == nullptr || segments_.is_users_memory())) {
      open.push_back({rank});
    }
  }
  transport::Worker& worker = engine().first_worker();
  const auto question = call(Question::revoke, static_cast<std::uint64_t>(interruption()->rank()));
  const auto is_quiet = [&](Inquiry& inquiry) {
    transport::Peer& peer = roster().peer(inquiry.rank);
    if (const Segment* segment = segments_.find(inquiry.rank)) {
      return segment->control->quiet || peer.is_lost();
    }
    const bool asked = inquiry.stream != nullptr;
    inquiry.stream = &engine().stream(worker, peer, peer.via());
    transport::Stream& stream = *inquiry.stream;
    if (stream.failure() != nullptr || stream.results().received() < inquiry.results) {
      return stream.failure() != nullptr;
    }
    if (asked &&
        (inquiry.answer.status != transport::wire::Status::ok || inquiry.answer.text.empty())) {
      return true;
    }
    stream.append_call(id_, question, &inquiry.answer);
    inquiry.results = stream.results().expected();
    return false;
  };

  const transport::ChoreBlock block;
  for (transport::Wait wait = courier_.wait();; wait.step()) {
    std::unique_lock lock{worker.lock};
    open.remove_if(is_quiet);
    if (open.empty() || wait.elapsed() > patience(engine().settings())) {
      for (const Inquiry& inquiry : open) {
        if (inquiry.stream != nullptr) {
          inquiry.stream->results().cancel(id_, {ErrorCode::revoked, {}});
        }
      }
      return open.empty();
    }
    lock.unlock();
    for (const Inquiry& inquiry : open) {
      wait.depend_on(roster().peer(inquiry.rank));
    }
  }
}

bool WindowState::await_survivors() {
  // A barrier cannot wait for the living alone, so each of them tells every other.
  std::vector<int> missing;
  persist([&] { missing.reserve(roster().peers.size()); });
  for (int rank = 0; rank < roster().size(); ++rank) {
    if (rank != roster().rank) {
      courier_.send(rank, sync::Tag::goodbye);
      missing.push_back(rank);
    }
  }
  for (transport::Wait wait = courier_.wait();
       !missing.empty() && !is_revoked() && wait.elapsed() < patience(engine().settings());
       wait.step()) {
    std::erase_if(missing, [&](int rank) {
      wait.depend_on(roster().peer(rank));
      return roster().peer(rank).is_lost() || courier_.try_receive(rank, sync::Tag::goodbye);
    });
  }
  return missing.empty();
}

void WindowState::release_locks(const char* call) {
  if (const std::size_t held = is_revoked() ? 0 : locks_.release_everything(); held != 0) {
    warn(text(courier_.describe(call), " still held ", held, held == 1 ? " lock" : " locks",
              ", and has let go"));
  }
}

void WindowState::free(const char* call) {
  if (is_closed()) {
    return;
  }
  FirstError errors;
  bool met = false;
  if (!is_revoked()) {
    release_locks(call);
    errors.run([&] { complete_all(call); });
    met = errors.run([&] { barrier_.pass(call); });
  }
  if (!met && is_revoked()) {
    const Error revoked = *interruption();
    abandon();
    throw Error{revoked};
  }
  freed_by_all_ = !errors.any() && met;
  close(met || await_survivors());
  errors.rethrow();
}

void WindowState::abandon() noexcept {
  if (is_closed()) {
    return;
  }
  bool quiet = false;
  try {
    mark_revoked(roster().rank);
    abandon_ports();
    own_.control->quiet = true;
    quiet = await_quiet();
  } catch (const std::exception& error) {
    warn(text("while revoking ", title(), ": ", error.what()));
  }
  close(quiet);
}

void WindowState::close(bool unreachable) noexcept {
  // Memory of farside's own can wait for shutdown, in case a rank is still at work on it.
  may_unmap_ = unreachable || segments_.is_users_memory();
  process_.forget(*this, !may_unmap_);
  gates_.shut_all();
  locks_.drop_deferred();
  default_port().close();
  for (Port* port : gates_.other_ports()) {
    port->close();
  }
  if (may_unmap_) {
    service_.withdraw();
  }
  last_revoked_by_ = revoked_by_.load()->load();
  revoked_by_ = &last_revoked_by_;
  closed_ = true;
}

void WindowState::unmap() noexcept {
  if (!may_unmap_) {
    return;
  }
  sync::WindowFile file = std::exchange(segments_.file, {});
  if (freed_by_all_ && file.mapping->size() <= max_spare_share * roster().node_ranks.size()) {
    team_->spare().keep(std::move(file));
  }
  segments_.neighbors_memory.clear();
}

} // namespace farside::detail
