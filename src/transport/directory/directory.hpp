#pragma once

#include "transport/directory/overlay.hpp"
#include "transport/liveness/note.hpp"
#include "transport/peers.hpp"
#include "transport/server/exposure.hpp"

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

namespace farside::transport {

/// What lets a rank of a large team know only a few others. Over the links of its overlays it finds
/// any other's address, and spreads the news that every rank needs.
///
/// Any thread may leave it work, holding any lock. `work` does that, as polls do.
class Directory final : public Recipient {
public:
  /// They are called under the first worker's lock.
  struct Actions {
    /// Adds a letter to the peer's open batch.
    std::function<void(Peer&, std::uint64_t tag, ByteSpan letter)> post;
    std::function<void(Peer&)> watch;
    std::function<void(std::uint64_t window, int by)> revoke;
  };

  /// It keeps in `greeting` the letter with which each stream starts, so that the stream's target
  /// need not search for the origin.
  Directory(Peers& peers, std::atomic<const Bytes*>& greeting, Actions actions)
      : peers_{peers}, greeting_{greeting}, actions_{std::move(actions)} {}

  // These need no lock.

  /// From now on it answers for the overlay. `contact` is this process's own.
  void join(std::shared_ptr<Overlay> overlay, ByteSpan contact);
  /// It goes on answering for the last few that it has left, since dropping a team is local.
  void leave(Overlay& overlay) noexcept;
  [[nodiscard]] bool is_in_use() const noexcept { return greeting_.load() != nullptr; }
  [[nodiscard]] std::shared_ptr<Overlay> find(std::uint64_t overlay);
  /// Whether some overlay has that process.
  [[nodiscard]] bool lists(std::uint64_t process);

  /// The peer will be located, or lost if no rank that knows it can be reached.
  void seek(Peer& peer) noexcept;

  /// From now on the first death among the members comes as news.
  void keep_vigil(Overlay& overlay) noexcept;
  /// Whether a vigil, which this starts, makes it needless to watch the peer. That ends with the
  /// first death in its teams, after which the caller must ask again.
  bool vouches_for(Peer& peer) noexcept;
  /// Has the peer send its news here directly, in case deaths have cut the overlays in pieces.
  void subscribe_to(Peer& peer) noexcept;
  /// The process is shutting down, and so are the others: their ends are no news.
  void retire() noexcept { is_retired_ = true; }

  [[nodiscard]] bool has_work() const noexcept { return has_work_.load(std::memory_order_relaxed); }

  // These need the first worker's lock, and the caller sends what they post.

  void work();
  /// Repeats the searches that have had no answer.
  void tick();
  void note_loss(const Peer& peer);
  void spread(Overlay& overlay, const News& news) { hear(overlay, news, 0); }

  /// From inside a poll.
  bool receive(std::uint64_t tag, Bytes letter) override;

private:
  enum class Kind : std::uint64_t { greeting = wire::greeting_tag, search, found, news, subscribe };
  struct Search;
  /// A search of this process's own.
  struct Quest {
    Peer* peer;
    std::uint32_t attempt = 0;
    Ticks time_left{};
    std::vector<std::uint64_t> exhausted = {}; ///< overlays
  };
  using Overlays = std::vector<std::shared_ptr<Overlay>>;

  [[nodiscard]] Overlays overlays();
  void post(std::uint64_t to, Kind kind, ByteSpan letter);
  /// Leaves the peer in `list` the first time that it comes with `flag`.
  void note(Peer& peer, std::atomic<bool>& flag, std::vector<Peer*>& list) noexcept;
  void read(Kind kind, ByteSpan letter);
  void forget_oldest();

  // directory_search.cpp
  void start_quests();
  /// False once it is over.
  bool pursue(Quest& quest);
  void pass_on(Search search);
  /// False at a dead end.
  bool advance(const Overlay& overlay, Search& search);
  void bring_back(Search search);
  void read_search(Kind kind, ByteSpan letter);

  // directory_news.cpp
  /// `from` is the process that has told it, or 0.
  void hear(Overlay& overlay, const News& news, std::uint64_t from);
  void tell(std::uint64_t to, std::uint64_t overlay, const News& news);
  void read_news(ByteSpan letter);
  void add_subscriber(std::uint64_t id);

  Peers& peers_;
  std::atomic<const Bytes*>& greeting_;
  Actions actions_;
  std::atomic<std::uint64_t> own_id_ = 0;
  std::atomic<bool> has_work_ = false;
  std::atomic<bool> is_retired_ = false;
  /// Grows whenever a vigil may have stopped vouching for a peer.
  std::atomic<unsigned> epoch_ = 1;

  std::mutex mutex_; ///< of the next four; no other lock is taken under it
  Overlays overlays_;
  std::deque<Bytes> greetings_; ///< the last is current, and a stream may be reading any
  std::vector<Peer*> sought_;
  std::vector<Peer*> subscriptions_;

  // Under the first worker's lock
  std::deque<std::pair<Kind, Bytes>> inbox_;
  std::deque<Peer*> queued_;
  std::map<std::uint64_t, Quest> quests_; ///< by the peer's id
  std::set<std::uint64_t> subscribers_;
};

} // namespace farside::transport
