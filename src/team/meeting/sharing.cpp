#include "team/meeting/sharing.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <set>

namespace farside::team {
namespace {

/// Pairs of places among the cards, the lower first.
using Pairs = std::set<std::pair<std::size_t, std::size_t>>;

/// A shortage passes, so it must not send two ranks over the network for good.
bool is_shortage(const Error& error) {
  const std::string_view words = error.what();
  return error.code() == ErrorCode::out_of_memory ||
         std::ranges::any_of(std::array{EMFILE, ENFILE, ENOMEM}, [&](int number) {
           return words.find(errno_text(number)) != std::string_view::npos;
         });
}

/// Why this process cannot open that one's memory, or nothing. A hidden process looks like a dead
/// one, but then the next exchange would not complete.
std::string refusal_by(const Card& card) {
  try {
    detail::check_injected_failure(detail::Step::share);
    (void)open_handle(card.fixed.announcements, O_RDWR);
    return {};
  } catch (const Error& error) {
    if (is_shortage(error)) {
      throw;
    }
    return error.what();
  }
}

/// Each rank joins the first group of its host in which nobody is `apart` from it.
void divide_hosts(std::vector<Card>& cards, const Pairs& apart) {
  std::map<std::uint64_t, std::vector<std::vector<std::size_t>>> hosts;
  for (std::size_t rank = 0; rank < cards.size(); ++rank) {
    Card::Fixed& card = cards[rank].fixed;
    auto& groups = hosts[card.host.host];
    auto group = std::find_if(groups.begin(), groups.end(), [&](const auto& members) {
      return std::none_of(members.begin(), members.end(), [&](std::size_t member) {
        return apart.contains({member, rank});
      });
    });
    group = group == groups.end() ? groups.emplace(group) : group;
    group->push_back(rank);
    const std::uint64_t salt = cards[group->front()].fixed.identity.id;
    card.host.host += salt;
    card.node += salt;
  }
}

} // namespace

Bytes Sharing::list_refusals(const std::vector<Card>& cards, const Card& own,
                             std::string& complaint) const {
  ByteWriter out;
  for (std::size_t other = 0; other < cards.size(); ++other) {
    const Card& card = cards[other];
    if (&card == &own || card.fixed.host.host != own.fixed.host.host) {
      continue;
    }
    // What an earlier team has found holds for good.
    std::optional<bool> shares;
    engine_.peers().enrol(card.fixed.identity.id, [&](const transport::Peer& known) {
      shares = known.is_enrolled ? std::optional{known.same_host} : std::nullopt;
    });
    const std::string cause = shares ? "" : refusal_by(card);
    if (!shares.value_or(cause.empty())) {
      out.value(other);
    }
    if (!cause.empty() && complaint.empty() && card.fixed.node == own.fixed.node) {
      complaint = text("ranks of one host cannot share memory, and use the network instead. Rank ",
                       own.fixed.rank, " tried that of rank ", card.fixed.rank, ": ", cause);
    }
  }
  return out.take();
}

Bytes Sharing::check(std::vector<Card>& cards, int rank, Agreement& agreement,
                     const Allgather& allgather) {
  Bytes mine;
  std::string complaint;
  agreement.attempt(name_of(detail::Step::share),
                    [&] { mine = list_refusals(cards, own_card_in(cards, rank), complaint); });
  const std::vector<Bytes> records = agreement.exchange(allgather, mine);

  Pairs apart;
  for (std::size_t one = 0; one < records.size(); ++one) {
    for (ByteReader in{records[one]}; !in.empty();) {
      const auto other = in.value<std::size_t>();
      apart.insert(std::minmax(one, other));
    }
  }
  if (!apart.empty()) {
    divide_hosts(cards, apart);
  }
  return copy_bytes(std::as_bytes(std::span{complaint}));
}

void Sharing::warn_of(ByteSpan first, ByteSpan own) {
  if (!first.empty() && !warned_.test_and_set() && std::ranges::equal(first, own)) {
    warn({reinterpret_cast<const char*>(own.data()), own.size()});
  }
}

} // namespace farside::team
