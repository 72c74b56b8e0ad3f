#include "core/faults.hpp"

#include "core/text.hpp"

#include <atomic>

namespace farside::detail {
namespace {

constexpr int none = -1;
std::atomic<int> due{none};

} // namespace

std::string_view name_of(Step step) noexcept {
  switch (step) {
  case Step::settings: return "reading the settings";
  case Step::start: return "starting the runtime";
  case Step::load_backend: return "loading the network back end";
  case Step::connect: return "connecting within the node";
  case Step::arguments: return "checking the arguments";
  case Step::size: return "checking the size";
  case Step::create_segment: return "creating the segment";
  case Step::reserve_segment: return "reserving the segment";
  case Step::map_segment: return "mapping the segment";
  case Step::registration: return "registering the segment";
  case Step::key_exchange: return "exchanging keys";
  case Step::share: return "opening the shared memory of other ranks";
  }
  return "an unknown step";
}

void inject_failure(Step step) noexcept { due = static_cast<int>(step); }

void check_injected_failure(Step step) {
  int expected = static_cast<int>(step);
  if (due.compare_exchange_strong(expected, none)) {
    fail(ErrorCode::system, "injected failure");
  }
}

} // namespace farside::detail
