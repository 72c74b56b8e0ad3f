#include "team/standstill.hpp"

#include "core/idle_threads.hpp"

#include <algorithm>

namespace farside::team {
namespace {

using namespace std::chrono_literals;
using transport::Mailbox;
using Duration = transport::Wait::Clock::duration;

constexpr auto long_wait = 1s;
constexpr auto pause_between_laps = 200ms;
/// What was sent before the first lap has arrived by the second. If that made a server grant a
/// lock, the grant has arrived by the third, and ended its wait by the fourth.
constexpr int laps_for_proof = 4;

template <class T> void read_list(ByteReader& in, std::vector<T>& list) {
  for (ByteReader each{in.bytes()}; !each.empty();) {
    list.push_back(each.value<T>());
  }
}

/// Each rank that it visits adds those that its own wait may depend on.
struct Probe {
  /// A large team is too long to list. The probe goes round it from rank to rank instead, and back
  /// to the one that has added it.
  struct Tour {
    std::uint64_t overlay;
    std::int64_t start;
  };

  /// Of the ranks visited. 0 if one of them has another thread at work.
  Duration shortest_wait = Duration::max();
  std::size_t holder = 0;
  std::vector<std::uint64_t> route = {}; ///< processes, the sender first
  std::vector<Tour> tours = {};          ///< under way, the innermost last
  std::vector<std::uint64_t> toured = {};

  static Probe read(ByteSpan letter) {
    ByteReader in{letter};
    Probe probe{in.value<Duration>(), in.value<std::size_t>()};
    read_list(in, probe.route);
    read_list(in, probe.tours);
    read_list(in, probe.toured);
    return probe;
  }

  [[nodiscard]] Bytes write() const {
    ByteWriter out;
    out.value(shortest_wait).value(holder).bytes(std::as_bytes(std::span{route}));
    return out.bytes(std::as_bytes(std::span{tours}))
        .bytes(std::as_bytes(std::span{toured}))
        .take();
  }

  /// True if that starts a tour.
  bool add(const Roster& roster) {
    if (roster.overlay) {
      const bool is_new = std::ranges::count(toured, roster.overlay->id) == 0;
      if (is_new) {
        toured.push_back(roster.overlay->id);
        tours.push_back({roster.overlay->id, roster.rank});
      }
      return is_new;
    }
    std::vector<std::uint64_t> known = route;
    std::sort(known.begin(), known.end());
    for (int step = 0; step < roster.size(); ++step) {
      const std::uint64_t id = roster.id_of((roster.rank + step) % roster.size());
      if (!std::binary_search(known.begin(), known.end(), id)) {
        route.push_back(id);
      }
    }
    return false;
  }

  /// The process to visit next, or 0 if the way is not known.
  std::uint64_t advance(transport::Directory& directory, bool starts_tour) {
    for (; !tours.empty(); tours.pop_back()) {
      const auto overlay = directory.find(tours.back().overlay);
      if (!overlay) {
        return 0;
      }
      if (starts_tour || overlay->rank != tours.back().start) {
        return (*overlay->members)[static_cast<std::size_t>((overlay->rank + 1) % overlay->size())];
      }
    }
    holder = (holder + 1) % route.size();
    return route[holder];
  }
};

/// Whether all that the default context has sent has been applied. If not, asks for word of that.
bool has_settled(transport::Engine& engine) {
  bool settled = true;
  const std::scoped_lock lock{engine.first_worker().lock};
  engine.first_worker().for_each_lane([&](transport::Lane& lane) {
    lane.for_each_stream([&](transport::Stream& stream) {
      if (stream.failure() == nullptr && !stream.has_reached(stream.mark(), Completion::remote)) {
        stream.ask_for_reply();
        settled = false;
      }
    });
  });
  return settled;
}

/// Adds this rank's state to the probe about `group`, and sends it to the next, or home.
void forward(const Courier& courier, const transport::Wait& wait, std::uint64_t group,
             Probe probe) {
  probe.shortest_wait =
      other_threads_are_idle() ? std::min(probe.shortest_wait, wait.elapsed()) : Duration::zero();
  transport::Engine& engine = courier.engine();
  const std::uint64_t id = probe.advance(engine.directory(), probe.add(courier.roster()));
  transport::Peer* const next =
      engine.directory().lists(id) ? &engine.peers().of(id) : engine.peers().find(id);
  // A process that shares no team with this one cannot be asked, so nothing is ever concluded.
  if (next != nullptr && (next->same_node || next->is_located() || engine.directory().lists(id))) {
    const std::scoped_lock lock{engine.first_worker().lock};
    if (probe.holder == 0 && probe.tours.empty()) {
      post_letter(engine, *next, group, static_cast<std::uint64_t>(Tag::probe), probe.write());
    } else {
      post_letter(engine, *next, Mailbox::anybody, group, probe.write());
    }
  }
}

} // namespace

void pass_probe_on(const Courier& courier, const transport::Wait& wait, bool parts) {
  if (wait.elapsed() < long_wait) {
    return;
  }
  transport::Engine& engine = courier.engine();
  Mailbox& mailbox = engine.server().mailbox();
  const auto label = mailbox.find_for_anybody();
  if (!label || !persist([&] { return has_settled(engine); })) {
    return;
  }
  if (const auto letter = mailbox.take(*label)) {
    persist([&] {
      Probe probe = Probe::read(*letter);
      // Ids mostly rise with the ranks, so all probes but one end at the next rank that parts.
      if (!parts || label->tag != courier.group() || probe.route.front() >= engine.identity().id) {
        forward(courier, wait, label->tag, std::move(probe));
      }
    });
  }
}

void Parting::check(const transport::Wait& wait) {
  if (wait.elapsed() < long_wait) {
    return;
  }
  pass_probe_on(courier_, wait, true);
  transport::Engine& engine = courier_.engine();
  if (probe_is_out_) {
    const auto letter = engine.server().mailbox().take_any(courier_.group(),
                                                           static_cast<std::uint64_t>(Tag::probe));
    if (letter) {
      probe_is_out_ = false;
      judge(ByteReader{*letter}.value<Duration>());
    }
  } else if (Clock::now() >= next_lap_ && persist([&] { return has_settled(engine); })) {
    if (still_laps_ == 0) {
      still_since_ = Clock::now();
    }
    persist([&] { forward(courier_, wait, courier_.group(), {.route = {engine.identity().id}}); });
    probe_is_out_ = true;
  }
}

void Parting::judge(Duration shortest_wait) {
  // Has every rank been in one wait since before the first of these laps?
  const bool is_still = shortest_wait >= Clock::now() - still_since_;
  still_laps_ = is_still ? still_laps_ + 1 : 0;
  next_lap_ = Clock::now() + (is_still ? Duration{pause_between_laps} : Duration{long_wait});
  if (still_laps_ == laps_for_proof) {
    courier_.engine().resign();
    fail(ErrorCode::synchronization, courier_.describe(call_),
         " can never end, since the other ranks wait in other calls. This rank has left the job; "
         "did it return early?");
  }
}

} // namespace farside::team
