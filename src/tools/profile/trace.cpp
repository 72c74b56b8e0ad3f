#include "tools/profile/pictures.hpp"

#include "profile/wording.hpp"

#include <iomanip>
#include <set>
#include <utility>

namespace farside::profile {
namespace {

/// The format's unit of time, with all three places.
std::string in_microseconds(Nanoseconds time) {
  return std::to_string(time / 1000) + "." + std::to_string(1000 + time % 1000).substr(1);
}

} // namespace

void write_trace(std::ostream& out, const Profile& profile) {
  Nanoseconds first = UINT64_MAX;
  for (const Span& span : profile.spans) {
    first = std::min(first, span.start);
  }
  // Perfetto takes 0 for the kernel's idle task, and a thread's number must be its alone.
  const auto process_of = [](const Span& span) { return span.rank + 1; };
  std::map<std::pair<Count, Count>, Count> threads;
  std::set<Count> ranks;

  out << R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator = "\n";
  const auto begin_event = [&](const char* phase, const Span& span, Count thread) -> std::ostream& {
    return out << std::exchange(separator, ",\n") << R"({"ph":")" << phase << R"(","pid":)"
               << process_of(span) << R"(,"tid":)" << thread << R"(,"name":)";
  };
  for (const Span& span : profile.spans) {
    const auto [entry, is_new] =
        threads.try_emplace({span.rank, span.thread}, profile.ranks + 1 + threads.size());
    const Count thread = entry->second;
    if (ranks.insert(span.rank).second) {
      begin_event("M", span, thread)
          << R"("process_name","args":{"name":"rank )" << span.rank << R"("}})";
    }
    if (is_new) {
      begin_event("M", span, thread)
          << R"("thread_name","args":{"name":"thread )" << span.thread << R"("}})";
    }
    // Titles have no control characters, so quotes and backslashes are all that JSON minds.
    begin_event("X", span, thread)
        << std::quoted(label(span.kind) + (span.is_mixed ? " and others" : ""))
        << R"(,"cat":"farside","ts":)" << in_microseconds(span.start - first) << R"(,"dur":)"
        << in_microseconds(span.length) << R"(,"args":{"window":)" << std::quoted(*span.title)
        << R"(,"calls":)" << span.calls << R"(,"microseconds_in_calls":)"
        << in_microseconds(span.time) << "}}";
  }
  out << "\n]}\n";
}

} // namespace farside::profile
