#include "mpi/window/hints.hpp"

#include "mpi/failure.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

namespace farside::mpi {
namespace {

std::size_t index_of(std::string_view key) {
  return static_cast<std::size_t>(std::find(Hints::keys.begin(), Hints::keys.end(), key) -
                                  Hints::keys.begin());
}

std::optional<std::size_t> to_number(std::string_view value) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  return error == std::errc{} && end == value.data() + value.size() ? std::optional{number}
                                                                    : std::nullopt;
}

bool is_ordering(std::string_view list) {
  const std::size_t comma = list.find(',');
  const std::string_view first = list.substr(0, comma);
  return (first == "rar" || first == "raw" || first == "war" || first == "waw") &&
         (comma == std::string_view::npos || is_ordering(list.substr(comma + 1)));
}

} // namespace

void Hints::set(std::string_view key, std::string_view value, Moment moment) {
  const std::size_t index = index_of(key);
  if (index == keys.size() || (moment == Moment::later && index >= same_size)) {
    return;
  }
  std::string given{value};
  std::erase(given, ' ');
  bool valid = false;
  switch (index) {
  case ordering: valid = given == "none" || is_ordering(given); break;
  case operations: valid = given == "same_op" || given == "same_op_no_op"; break;
  case granularity: valid = given == "0"; break; // only single elements are atomic
  case minimum_alignment: valid = std::has_single_bit(to_number(given).value_or(0)); break;
  case longest_accumulate: valid = given == "-1" || to_number(given).has_value(); break;
  case memory_kinds: break; // it reports what farside supports, whatever is asked for
  default:
    given = given == "1" ? "true" : given == "0" ? "false" : given; // as Open MPI allows
    valid = given == "true" || given == "false";
  }
  if (valid) {
    values_[index] = given;
  }
}

void Hints::set(MPI_Info info, Moment moment) {
  if (info == MPI_INFO_NULL) {
    return;
  }
  for (const char* key : keys) {
    std::array<char, 64> value{};
    int found = 0;
    check_host(PMPI_Info_get(info, key, value.size() - 1, value.data(), &found), "MPI_Info_get");
    if (found != 0) {
      set(key, value.data(), moment);
    }
  }
}

const std::string& Hints::get(std::string_view key) const { return values_.at(index_of(key)); }

} // namespace farside::mpi
