#include "team/meeting/rendezvous.hpp"

#include "team/agreement.hpp"
#include "team/meeting/card.hpp"
#include "team/roster.hpp"

#include <algorithm>

namespace farside::team {
namespace {

/// So that records of about one size need only one vote.
constexpr std::size_t slack = 64;

std::vector<Bytes> records_in(ByteSpan slots, std::size_t count) {
  std::vector<Bytes> records;
  records.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    records.push_back(ByteReader{slots.subspan(index * (slots.size() / count))}.copy());
  }
  return records;
}

} // namespace

Rendezvous::Outcome Rendezvous::vote(const Vote& mine) {
  if (starved_ == no_rank) {
    const auto [from_end, most, least, first, second, third] = bootstrap_.largest(
        {mine.starves ? place().size - place().rank : 0, static_cast<std::int64_t>(mine.needed),
         -static_cast<std::int64_t>(mine.room), mine.numbers[0], mine.numbers[1], mine.numbers[2]});
    if (from_end == 0) {
      return {
          static_cast<std::size_t>(most), static_cast<std::size_t>(-least), {first, second, third}};
    }
    starved_ = place().size - static_cast<int>(from_end);
  }
  throw out_of_memory_on(starved_, making_a_team);
}

Rendezvous::Outcome Rendezvous::make_slots(Bytes& slots, std::size_t count, Vote mine) {
  slots.resize(count * mine.room);
  const Outcome outcome = vote(mine);
  slots.resize(count * outcome.most_needed);
  if (outcome.most_needed > outcome.least_room) {
    vote({});
  }
  return outcome;
}

Bytes Rendezvous::gather(ByteSpan mine) {
  Bytes slots(static_cast<std::size_t>(place().size) * mine.size());
  vote({});
  std::ranges::copy(mine, slots.begin() + place().rank * std::ssize(mine));
  bootstrap_.gather(slots);
  return slots;
}

std::vector<Bytes> Rendezvous::allgather(ByteSpan mine) {
  const auto ranks = static_cast<std::size_t>(place().size);
  const Bytes record = ByteWriter{}.bytes(mine).take();
  Bytes slots;
  const std::size_t slot =
      make_slots(slots, ranks, {.needed = record.size(), .room = record.size() + slack})
          .most_needed;
  std::ranges::copy(record, &slots[static_cast<std::size_t>(place().rank) * slot]);
  bootstrap_.gather(slots);
  return records_in(slots, ranks);
}

std::vector<Bytes> Rendezvous::trade(std::span<const int> partners, ByteSpan mine) {
  const Bytes record = ByteWriter{}.bytes(mine).take();
  bootstrap_.prepare_trades();
  Bytes slots;
  const std::size_t slot = make_slots(slots, partners.size() + 1,
                                      {.needed = record.size(), .room = record.size() + slack})
                               .most_needed;
  std::ranges::copy(record, slots.begin());
  const std::span theirs = std::span{slots}.subspan(slot);
  bootstrap_.trade(partners, ByteSpan{slots}.first(slot), theirs);
  return records_in(theirs, partners.size());
}

Bytes Rendezvous::auction(std::int64_t bid, ByteSpan mine) {
  const Bytes record = mine.empty() ? Bytes{} : ByteWriter{}.bytes(mine).take();
  Bytes slot;
  const Outcome outcome = make_slots(slot, 1,
                                     {.needed = record.size(),
                                      .room = record.size() + 8 * slack,
                                      .numbers = {-(bid * most_ranks + place().rank)}});
  if (slot.empty()) {
    return {};
  }
  std::ranges::copy(record, slot.begin());
  bootstrap_.broadcast(slot, static_cast<int>(-outcome.largest[0] % most_ranks));
  return ByteReader{slot}.copy();
}

} // namespace farside::team
