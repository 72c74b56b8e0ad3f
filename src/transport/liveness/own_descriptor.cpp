#include "transport/liveness/own_descriptor.hpp"

#include <pthread.h>

#include <map>
#include <mutex>
#include <utility>

namespace farside::transport::watchdog {
namespace {

/// The real owner of the descriptors, so that a child can close them all.
struct Registry {
  Registry();

  std::mutex mutex;
  std::map<int, Descriptor> open;
  std::uint64_t generation = 0; ///< changes only in a new child, which has one thread
};

Registry& registry() {
  static Registry& instance = *new Registry; // a static Runtime is destroyed late
  return instance;
}

Registry::Registry() {
  pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                 [] {
                   registry().open.clear();
                   ++registry().generation;
                   registry().mutex.unlock();
                 });
}

} // namespace

OwnDescriptor::OwnDescriptor(Descriptor descriptor)
    : fd_{descriptor.get()}, generation_{registry().generation} {
  const std::scoped_lock lock{registry().mutex};
  registry().open.emplace(fd_, std::move(descriptor));
}

OwnDescriptor::OwnDescriptor(OwnDescriptor&& other) noexcept
    : fd_{std::exchange(other.fd_, -1)}, generation_{other.generation_} {}

OwnDescriptor::~OwnDescriptor() {
  const std::scoped_lock lock{registry().mutex};
  registry().open.erase(get());
}

int OwnDescriptor::get() const noexcept { return generation_ == registry().generation ? fd_ : -1; }

} // namespace farside::transport::watchdog
