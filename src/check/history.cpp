#include "check/history.hpp"

#include <bit>
#include <utility>

namespace farside::check {

void History::add(const Access& access) {
  if (young_count_ == remembered) {
    old_ = std::exchange(young_, {});
    young_count_ = 0;
  }
  const auto length = static_cast<std::uint64_t>(access.end - access.begin);
  const Sort sort{access.writes, access.is_atomic(),
                  static_cast<std::int64_t>(2 * std::bit_floor(length) - 1)};
  if (young_[sort].insert_or_assign({access.begin, access.end, access.rank}, access).second) {
    ++young_count_;
  }
}

void History::for_each_clash(const Access& access,
                             const std::function<void(const Access&)>& visit) const {
  for (const Generation* const generation : {&old_, &young_}) {
    for (const auto& [sort, shelf] : *generation) {
      if (shelf.empty() || !access.clashes(shelf.begin()->second)) {
        continue;
      }
      for (auto entry = shelf.lower_bound({access.begin - sort.longest, 0, 0});
           entry != shelf.end() && entry->second.begin < access.end; ++entry) {
        if (entry->second.overlaps(access)) {
          visit(entry->second);
        }
      }
    }
  }
}

} // namespace farside::check
