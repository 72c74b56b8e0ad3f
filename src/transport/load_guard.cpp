#include "transport/load_guard.hpp"

#include <unistd.h>

#include <cstdlib>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace farside::transport {
namespace {

/// An array for `environ` that is never freed. Other threads, such as MPI's, may be inside `getenv`
/// at any time, and `setenv` would free the array under them.
char** lasting(std::vector<char*> entries) {
  static std::mutex mutex;
  static auto* const arrays = new std::list<std::vector<char*>>;
  entries.push_back(nullptr);
  const std::lock_guard lock{mutex};
  return arrays->emplace_back(std::move(entries)).data();
}

} // namespace

LoadGuard::LoadGuard(std::span<const char* const> defaults) {
  for (std::size_t number = 1; number < handlers_.size(); ++number) {
    sigaction(static_cast<int>(number), nullptr, &handlers_[number]);
  }
  sigaltstack(nullptr, &signal_stack_);

  std::vector<char*> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.push_back(*entry);
  }
  environment_ = lasting(entries);
  for (const std::string_view entry : defaults) {
    if (std::getenv(std::string{entry.substr(0, entry.find('='))}.c_str()) == nullptr) {
      entries.push_back(const_cast<char*>(entry.data()));
    }
  }
  environ = lasting(std::move(entries));
}

LoadGuard::~LoadGuard() {
  environ = environment_;
  for (std::size_t number = 1; number < handlers_.size(); ++number) {
    struct sigaction now {};
    if (sigaction(static_cast<int>(number), nullptr, &now) == 0 &&
        now.sa_handler != handlers_[number].sa_handler) {
      sigaction(static_cast<int>(number), &handlers_[number], nullptr);
    }
  }
  if (stack_t now{}; sigaltstack(nullptr, &now) == 0 && now.ss_sp != signal_stack_.ss_sp) {
    sigaltstack(&signal_stack_, nullptr);
  }
}

} // namespace farside::transport
