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
  if (offset < beyond_any_window) {
    return text(word, offset / unit);
  }
  // It is the index itself. A negative one has the top bit anyway, and the next one too.
  const std::uint64_t index = offset - beyond_any_window;
  return index >= beyond_any_window / unit && index < beyond_any_window / 2
             ? text(word, index)
             : text(word, static_cast<std::int64_t>(offset));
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
