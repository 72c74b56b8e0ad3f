#include "window/functions/table.hpp"

#include "core/text.hpp"

#include <dlfcn.h>

namespace farside::detail {

std::uint64_t FunctionTable::add(std::string_view name, Entry entry) {
  // The name alone is not enough: all lambdas of one function may print alike.
  Dl_info module{};
  ::dladdr(reinterpret_cast<void*>(entry.runner), &module);
  const std::uintptr_t place = reinterpret_cast<std::uintptr_t>(entry.runner) -
                               reinterpret_cast<std::uintptr_t>(module.dli_fbase);
  const std::uint64_t id = std::hash<std::string>{}(text(name, " at ", place)) | 1;

  const std::scoped_lock lock{mutex_};
  if (const auto [found, is_new] = persist([&] { return entries_.try_emplace(id, entry); });
      is_new) {
    sum_ += id;
  } else if (found->second != entry) {
    found->second = {};
  }
  return id;
}

FunctionTable::Entry FunctionTable::find(std::uint64_t id) const {
  const std::scoped_lock lock{mutex_};
  const auto found = entries_.find(id);
  return found != entries_.end() ? found->second : Entry{};
}

std::uint64_t FunctionTable::digest() const {
  const std::scoped_lock lock{mutex_};
  return 2 * sum_ + 1;
}

} // namespace farside::detail
