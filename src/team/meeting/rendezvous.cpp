#include "team/meeting/rendezvous.hpp"

#include "team/agreement.hpp"
#include "team/meeting/card.hpp"

#include <algorithm>

namespace farside::team {

Rendezvous::Outcome Rendezvous::vote(bool starves, std::size_t needed, std::size_t room) {
  if (starved_ == no_rank) {
    const bootstrap::Place place = bootstrap_.place();
    const auto [from_end, most, least] =
        bootstrap_.largest({starves ? place.size - place.rank : 0,
                            static_cast<std::int64_t>(needed), -static_cast<std::int64_t>(room)});
    if (from_end == 0) {
      return {static_cast<std::size_t>(most), static_cast<std::size_t>(-least)};
    }
    starved_ = place.size - static_cast<int>(from_end);
  }
  throw out_of_memory_on(starved_, making_a_team);
}

std::vector<Bytes> Rendezvous::allgather(ByteSpan mine) {
  constexpr std::size_t slack = 64; // so that records of about one size need only one vote
  const auto ranks = static_cast<std::size_t>(bootstrap_.place().size);
  const Bytes record = ByteWriter{}.bytes(mine).take();
  Bytes slots(ranks * (record.size() + slack));
  const auto [slot, least_room] = vote(false, record.size(), record.size() + slack);
  slots.resize(ranks * slot);
  if (slot > least_room) {
    vote(false, 0, 0);
  }
  std::copy(record.begin(), record.end(),
            &slots[static_cast<std::size_t>(bootstrap_.place().rank) * slot]);
  bootstrap_.gather(slots);

  std::vector<Bytes> records;
  records.reserve(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    records.push_back(ByteReader{ByteSpan{slots}.subspan(rank * slot, slot)}.copy());
  }
  return records;
}

} // namespace farside::team
