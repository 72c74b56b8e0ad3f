#include "profile/format.hpp"

#include "core/text.hpp"
#include "profile/wording.hpp"

#include <charconv>
#include <climits>
#include <functional>
#include <span>
#include <utility>

namespace farside::profile {
namespace {

constexpr std::array<std::string_view, 3> dialect_names{"native", "mpi", "openshmem"};

/// FNV-1a, which unlike the C++ library's hash is the same everywhere and for ever.
Count checksum_of(std::string_view lines) noexcept {
  Count sum = 0xcbf29ce484222325;
  for (const char each : lines) {
    sum = (sum ^ static_cast<unsigned char>(each)) * 0x100000001b3;
  }
  return sum;
}

/// Calls `line` with the fields of `part` in the file's order, for writing as for reading.
template <class Line, class Part> void fields_of(Line& line, Part& part) {
  using Plain = std::remove_const_t<Part>;
  if constexpr (std::is_same_v<Plain, Cost>) {
    line(part.calls, part.round_trips, part.time, part.longest, part.operations, part.bytes);
  } else if constexpr (std::is_same_v<Plain, Volume> || std::is_same_v<Plain, Sizes>) {
    line(part.operations, part.bytes);
  } else if constexpr (std::is_same_v<Plain, WindowRow>) {
    line(part.dialect, part.direct, part.sent, part.batches.count, part.batches.room,
         part.batches.load);
  } else if constexpr (std::is_same_v<Plain, RankRow>) {
    line(part.ranks, part.time, part.issued, part.served, part.waited);
  } else if constexpr (std::is_same_v<Plain, BusyRank>) {
    line(part.rank, part.time, part.busy, part.kind, part.cost, part.title);
  } else if constexpr (std::is_same_v<Plain, Span>) {
    line(part.rank, part.thread, part.start, part.length, part.time, part.calls, part.kind,
         part.is_mixed);
  } else {
    for (auto& each : part) {
      line(each);
    }
  }
}

class Writer {
public:
  template <class... Parts> void line(std::string_view word, const Parts&... parts) {
    lines += word;
    (*this)(parts...);
    lines += '\n';
  }
  template <class... Parts> void operator()(const Parts&... parts) { (put(parts), ...); }

  std::string lines;

private:
  void put_word(std::string_view word) { (lines += ' ') += word; }
  void put(Count number) { put_word(std::to_string(number)); }
  void put(bool flag) { put_word(flag ? "1" : "0"); }
  void put(CallKind kind) { put_word(name_of(kind)); }
  void put(Dialect dialect) { put_word(dialect_names.at(static_cast<std::size_t>(dialect))); }
  void put(const std::string& title) { put_word(title); }
  template <class Part> void put(const Part& part) { fields_of(*this, part); }
};

class LineReader {
public:
  LineReader(std::string_view line, std::size_t number) noexcept : rest_{line}, number_{number} {}

  std::string_view word() noexcept {
    const std::string_view first = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(std::min(first.size() + 1, rest_.size()));
    return first;
  }
  template <class... Parts> void operator()(Parts&... parts) { (take(parts), ...); }
  /// The same for all that the line has left.
  template <class... Parts> void finish(Parts&... parts) {
    (*this)(parts...);
    require(rest_.empty(), "is too long");
  }
  void require(bool holds, const char* flaw) const {
    if (!holds) {
      fail(ErrorCode::invalid_argument, "it is damaged: line ", number_, " ", flaw);
    }
  }

private:
  template <class Enum> void take_name(Enum& value, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, word());
    require(found != names.end(), "has an unknown word");
    value = static_cast<Enum>(found - names.begin());
  }
  void take(Count& number) {
    const std::string_view digits = word();
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    require(error == std::errc{} && stop == end, "lacks a number");
  }
  void take(bool& flag) { take_name(flag, std::array<std::string_view, 2>{"0", "1"}); }
  void take(CallKind& kind) { take_name(kind, kind_names); }
  void take(Dialect& dialect) { take_name(dialect, dialect_names); }
  void take(std::string& title) { title = printable(std::exchange(rest_, {})); }
  template <class Part> void take(Part& part) { fields_of(*this, part); }

  std::string_view rest_;
  std::size_t number_;
};

void read_record(LineReader& line, Profile& profile) {
  const auto require_rank = [&](Count index, Count ranks_each = 1) {
    line.require(index <= (profile.ranks - 1) / ranks_each, "names a rank that the job lacks");
  };
  std::string title;
  Count index = 0;
  if (const std::string_view word = line.word(); word == "window") {
    WindowRow row;
    line.finish(row, title);
    profile.windows[title] += row;
  } else if (word == "cost") {
    CallKind kind{};
    Cost cost;
    line.finish(kind, cost, title);
    profile.windows[title].costs[index_of(kind)] += cost;
  } else if (word == "ranks") {
    line(index);
    require_rank(index, profile.ranks_per_row());
    line.finish(profile.rows[index]);
  } else if (word == "flow") {
    Count target = 0;
    line(index, target);
    require_rank(std::max(index, target), profile.ranks_per_cell());
    line.finish(profile.cells[{index, target}]);
  } else if (word == "lock") {
    Cost cost;
    line.finish(index, cost, title);
    profile.locks[{title, index}] = cost;
  } else if (word == "busy") {
    line.finish(profile.busiest.emplace_back());
    require_rank(profile.busiest.back().rank);
  } else {
    line.require(word == "span", "starts with an unknown word");
    Span span;
    line.finish(span, title);
    require_rank(span.rank);
    const bool repeats = !profile.spans.empty() && *profile.spans.back().title == title;
    span.title = repeats ? profile.spans.back().title : std::make_shared<std::string>(title);
    profile.spans.push_back(std::move(span));
  }
}

} // namespace

std::string to_text(const Profile& profile) {
  Writer out;
  out.line(magic, format_version);
  out.line("job", profile.ranks, profile.longest);
  for (const auto& [title, row] : profile.windows) {
    out.line("window", row, title);
    for (std::size_t index = 0; index < kinds; ++index) {
      if (const Cost& cost = row.costs[index]; cost.calls != 0 || cost.time != 0) {
        out.line("cost", static_cast<CallKind>(index), cost, title);
      }
    }
  }
  for (const auto& [index, row] : profile.rows) {
    out.line("ranks", index, row);
  }
  for (const auto& [cell, volume] : profile.cells) {
    out.line("flow", cell.first, cell.second, volume);
  }
  for (const auto& [lock, cost] : profile.locks) {
    out.line("lock", lock.second, cost, lock.first);
  }
  for (const BusyRank& rank : profile.busiest) {
    out.line("busy", rank);
  }
  for (const Span& span : profile.spans) {
    out.line("span", span, *span.title);
  }
  out.line("end", checksum_of(out.lines));
  return std::move(out.lines);
}

Profile from_text(std::string_view whole) {
  if (whole.empty()) {
    fail(ErrorCode::invalid_argument, "it is empty: has the job ended, and in order?");
  }
  std::string_view rest = whole;
  std::size_t number = 0;
  const auto next_line = [&] {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    return LineReader{line, ++number};
  };

  LineReader head = next_line();
  if (head.word() != magic) {
    fail(ErrorCode::invalid_argument, "it is not a profile of farside's");
  }
  Count version = 0;
  head(version);
  if (version > format_version) {
    fail(ErrorCode::unsupported, "it has version ", version, " of the format, and this farside ",
         "reads up to version ", format_version, "; use a later one");
  }
  head.require(version != 0, "has no version");

  const std::size_t end = whole.rfind("\nend ");
  if (end == std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "it is cut short: its last line is missing");
  }
  if (whole.substr(end) != text("\nend ", checksum_of(whole.substr(0, end + 1)), "\n")) {
    fail(ErrorCode::invalid_argument, "it is damaged: its checksum is wrong");
  }
  rest.remove_suffix(whole.size() - end - 1);

  Profile profile;
  LineReader job = next_line();
  job.require(job.word() == "job", "does not describe the job");
  job.finish(profile.ranks, profile.longest);
  job.require(profile.ranks >= 1 && profile.ranks <= INT_MAX, "has an impossible number of ranks");
  while (!rest.empty()) {
    LineReader line = next_line();
    read_record(line, profile);
  }
  std::ranges::stable_sort(profile.busiest, std::greater{}, &BusyRank::busy);
  return profile;
}

} // namespace farside::profile
