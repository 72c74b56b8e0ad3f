#include "window/insight/vocabulary.hpp"

#include "core/text.hpp"

#include <farside/list.hpp>

namespace farside::detail {

std::size_t Vocabulary::unit_of(std::uint64_t offset) const noexcept {
  const std::size_t unit = unit_.load(std::memory_order_relaxed);
  return unit != 0 && (offset % unit == 0 || offset >= beyond_any_window) ? unit : 0;
}

std::string Vocabulary::place(std::uint64_t offset) const {
  const std::size_t unit = unit_of(offset);
  if (unit == 0) {
    return text("offset ", offset);
  }
  const char* const word = dialect() == Dialect::mpi ? "displacement " : "index ";
  if (offset == beyond_any_window) {
    return text(word, (offset - 1) / unit + 1, " or more");
  }
  // With the top bit it is the index itself, and was most likely negative.
  return offset > beyond_any_window ? text(word, static_cast<std::int64_t>(offset))
                                    : text(word, offset / unit);
}

std::string Vocabulary::place_and_offset(std::uint64_t offset) const {
  return unit_of(offset) != 0 ? text(place(offset), " (offset ", offset, ")") : place(offset);
}

std::string Vocabulary::excess(std::uint64_t offset, std::uint64_t bytes, std::uint64_t limit,
                               int rank, const std::string& remark) const {
  const std::size_t unit = unit_of(offset);
  const bool in_elements = unit != 0 && dialect() == Dialect::native && bytes % unit == 0;
  const auto amount = [&](std::uint64_t some) {
    const std::uint64_t count = in_elements ? some / unit : some;
    return text(count, in_elements ? " element" : " byte", count == 1 ? "" : "s");
  };
  const bool is_one = bytes == (in_elements ? unit : 1);
  return text(
      is_one ? "" : text(amount(bytes), " at "), place(offset), remark, is_one ? " lies" : " lie",
      " outside the ", limit == INT64_MAX ? "address space" : amount(limit), " of rank ", rank,
      unit > 1 && dialect() == Dialect::mpi ? text(", whose unit is ", unit, " bytes") : "");
}

} // namespace farside::detail
