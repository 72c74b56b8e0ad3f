#include "ordering/program.hpp"

#include <ostream>

namespace farside::test::ordering {
namespace {

std::ostream& operator<<(std::ostream& out, Route route) {
  return out << " rank " << route.target << ", context " << route.context;
}

void print_access(std::ostream& out, const Program& program, const Access& access) {
  constexpr std::array names{"put", "get", "add", "fetch_add", "swap", "compare_swap"};
  out << names.at(static_cast<std::size_t>(access.kind)) << access.route << ", cells "
      << access.first << " to " << access.last << " (" << program.words(access) * sizeof(Word)
      << " bytes)";
  if (access.writes()) {
    out << ", operand " << access.operand;
  }
  if (access.request) {
    out << (access.request == Completion::local ? ", local request" : ", request");
  }
  out << (access.signals ? ", signal" : "");
}

void print_step(std::ostream& out, const Program& program, const Step& step) {
  std::visit(
      Overloaded{
          [&](const Access& access) { print_access(out, program, access); },
          [&](const Order& order) { out << "order" << order.route; },
          [&](const Flush& flush) {
            out << (flush.completion == Completion::local ? "flush_local" : "flush") << flush.route
                << (flush.all_targets ? ", and all other ranks" : "");
          },
          [&](const Wait& wait) { out << "wait for the request of line " << wait.line; },
          [&](const Notify& notify) { out << "signal" << notify.route; },
          [&](const Watch& watch) { out << "wait_signal from rank " << watch.origin << ", load"; },
          [&](const LockOne& lock) {
            out << "lock rank " << lock.target
                << (lock.options.mode == LockMode::shared ? ", shared" : ", exclusive")
                << (lock.options.deferred ? ", deferred" : "");
          },
          [&](const LockAll& lock) { out << "lock_all" << (lock.at_once ? ", at once" : ""); },
          [&](const Unlock&) { out << "unlock"; },
          [&](const Count& count) {
            out << (count.raises ? "raise" : "read") << " the counter of rank " << count.target;
          },
          [&](const Meet&) { out << "barrier"; },
          [&](const Pause&) { out << "sleep"; },
      },
      step);
}

} // namespace

void print(std::ostream& out, const Program& program, const Round& round) {
  for (std::size_t rank = 0; rank < round.scripts.size(); ++rank) {
    out << "rank " << rank << ":\n";
    for (std::size_t line = 0; line < round.scripts[rank].size(); ++line) {
      out << "  " << line << ": ";
      print_step(out, program, round.scripts[rank][line].step);
      out << '\n';
    }
  }
}

} // namespace farside::test::ordering
