#include "check/referee.hpp"

#include <utility>

namespace farside::check {
namespace {

/// The tags of remote functions' letters are below it, and the rest is the sender's rank.
constexpr std::uint64_t errand_bit = std::uint64_t{1} << 62;
constexpr team::Tag ruling_tag{0};

template <class T> std::vector<T> read_all(ByteReader& in) {
  std::vector<T> values;
  for (ByteReader each{in.bytes()}; !each.empty();) {
    values.push_back(each.value<T>());
  }
  return values;
}

Bytes letter_of(std::uint64_t serial, const Errand& errand) {
  ByteWriter out;
  out.value(serial).value(errand.releases).value(errand.acquires).value(errand.spins);
  out.value(errand.released).value(errand.arrival.has_value());
  out.value(errand.arrival.value_or(VectorClock{})).bytes(std::as_bytes(std::span{errand.clocks}));
  return out.bytes(std::as_bytes(std::span{errand.accesses})).take();
}

Errand errand_in(ByteReader& in) {
  Errand errand{in.value<unsigned>(), in.value<unsigned>(), in.value<bool>(),
                in.value<VectorClock>()};
  const bool arrives = in.value<bool>();
  const auto arrival = in.value<VectorClock>();
  errand.arrival = arrives ? std::optional{arrival} : std::nullopt;
  errand.clocks = read_all<VectorClock>(in);
  errand.accesses = read_all<Access>(in);
  return errand;
}

} // namespace

Referee::Referee(detail::WindowParts& parts, Checker& checker)
    : parts_{parts}, checker_{checker}, reporter_{parts, checker.findings()},
      next_recipient_{parts.exposed.recipient},
      courier_{parts.courier.engine(), parts.courier.roster(),
               digest_of(ByteWriter{}.value(parts.courier.group()).string("rulings").take()),
               parts.health},
      maker_{::gettid()} {
  parts.exposed.recipient = this;
}

Referee::~Referee() {
  transport::Engine& engine = courier_.engine();
  const std::scoped_lock first{engine.first_worker().lock};
  const std::scoped_lock serving{engine.server().lock};
  engine.server().unpark(*this);
  engine.server().mailbox().discard(courier_.group());
}

void Referee::close() noexcept {
  const std::scoped_lock lock{mutex_};
  is_closed_ = true;
  open_.clear();
  history_ = {};
}

std::optional<Ruling> Referee::ask(int rank, const Errand& errand) {
  const team::Roster& roster = courier_.roster();
  if (rank == roster.rank) {
    return rule(errand);
  }
  transport::Engine& engine = courier_.engine();
  {
    const Bytes letter = letter_of(++asked_, errand);
    const std::scoped_lock lock{engine.first_worker().lock};
    team::post_letter(engine, roster.peer(rank), parts_.courier.group(),
                      errand_bit | static_cast<std::uint64_t>(roster.rank), letter,
                      transport::wire::Command::for_window);
  }
  // A rank whose free has failed for a loss answers no more, though it may live on.
  const auto deadline = transport::Wait::Clock::now() + Settings{}.peer_timeout;
  std::optional<Ruling> ruling;
  const auto is_over = [&] {
    if (const std::optional<Bytes> letter = courier_.try_receive(rank, ruling_tag)) {
      if (ByteReader in{*letter}; in.value<std::uint64_t>() == asked_) {
        ruling = in.value<Ruling>();
      }
    }
    return ruling || (engine.losses() != 0 && transport::Wait::Clock::now() > deadline);
  };
  (void)courier_.await(rank, "the checking mode", std::cref(is_over));
  return ruling;
}

bool Referee::receive(std::uint64_t tag, Bytes letter) {
  if ((tag & errand_bit) == 0) {
    return next_recipient_ != nullptr && next_recipient_->receive(tag, std::move(letter));
  }
  const auto rank = static_cast<int>(tag & ~errand_bit);
  try {
    ByteReader in{letter};
    const auto serial = in.value<std::uint64_t>();
    const Errand errand = errand_in(in);
    if (!courier_.roster().has(rank) ||
        std::ranges::any_of(errand.accesses, [&](const Access& each) {
          return each.clock >= errand.clocks.size() || each.place >= VectorClock::places ||
                 each.begin < 0 || each.begin >= each.end;
        })) {
      return false;
    }
    to_be_sent_.emplace_back(rank, ByteWriter{}.value(serial).value(rule(errand)).take());
  } catch (const Error&) { // it ends early
    return false;
  }
  courier_.engine().server().park(*this);
  return true;
}

bool Referee::resume() {
  for (const auto& [rank, letter] : std::exchange(to_be_sent_, {})) {
    courier_.send_locked(rank, ruling_tag, letter);
  }
  courier_.engine().hand_over(courier_.engine().first_worker());
  return false;
}

Ruling Referee::rule(const Errand& errand) {
  if (errand.arrival) {
    checker_.note_arrival(*errand.arrival);
  }
  Ruling ruling{checker_.hunger += errand.spins ? 1 : 0, {}};
  const std::scoped_lock lock{mutex_};
  for (std::size_t index = 0; index < cell::count; ++index) {
    if ((errand.releases >> index & 1) != 0) {
      cells_[index].join(errand.released);
    }
    if ((errand.acquires >> index & 1) != 0) {
      ruling.acquired.join(cells_[index]);
    }
  }
  for (const Access& access : is_closed_ ? std::span<const Access>{} : errand.accesses) {
    access.is_open ? hear_open(access) : hear_done(access, errand.clocks[access.clock]);
  }
  return ruling;
}

void Referee::hear_open(const Access& access) {
  /// The thread's other debug registers are for its own results.
  constexpr int most_watchpoints = 2;
  const ByteSpan target = as_program_sees(access);
  const bool may_watch =
      access.action == Action::put && parts_.caller == nullptr && !target.empty() &&
      std::ranges::count_if(open_, [](const Open& each) { return bool{each.watchpoint}; }) <
          most_watchpoints &&
      watch_ration_.grants();
  open_.push_back({access, may_watch ? Watchpoint{target, maker_} : Watchpoint{}, checker_.looks});
}

ByteSpan Referee::as_program_sees(const Access& access) const noexcept {
  const auto within = [&](const GlobalPages& pages) {
    const std::uint64_t first = static_cast<std::uint64_t>(access.begin) - pages.offset;
    const auto bytes = static_cast<std::size_t>(access.end - access.begin);
    return first < pages.memory.size() && bytes <= pages.memory.size() - first
               ? ByteSpan{pages.memory.subspan(first, bytes)}
               : ByteSpan{};
  };
  for (const GlobalPages& pages : parts_.segments.globals) {
    if (const ByteSpan variable = within(pages); !variable.empty()) {
      return variable;
    }
  }
  return within({parts_.exposed.memory});
}

void Referee::hear_done(const Access& access, const VectorClock& known) {
  for (auto open = open_.begin(); open != open_.end();) {
    if (open->access.rank == access.rank && open->access.serial == access.serial) {
      if (access.is_late && open->looks == checker_.looks && open->watchpoint.is_touched()) {
        reporter_.early_load(open->access);
      }
      open = open_.erase(open);
      continue;
    }
    if (open->access.overlaps(access)) {
      open->watchpoint = {}; // its thread may be the one that carries this out
      if (open->access.clashes(access) && !open->access.shares_context(access)) {
        reporter_.conflict(open->access, access);
      }
    }
    ++open;
  }
  history_.for_each_clash(access, [&](const Access& earlier) {
    const bool is_itself = earlier.rank == access.rank && earlier.serial == access.serial;
    if (!is_itself && !may_precede(earlier, access, known)) {
      reporter_.conflict(earlier, access);
    }
  });
  history_.add(access);
}

} // namespace farside::check
