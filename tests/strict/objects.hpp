#pragma once

// A libfabric provider for tests, named "strict". It carries traffic over tcp;ofi_rxm, but makes
// the demands of hardware and takes every liberty that the manual allows. A breach of the rules
// ends the process with a line that starts with "strict provider: ".
//
// The provider "card" has the same rules, and carries its traffic by a `Card`.

#include "cache.hpp"
#include "card/orders.hpp"
#include "core/os/descriptor.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

namespace strict {

/// Within what ofi_rxm sends in one piece, since it mishandles longer messages that are cut short.
inline constexpr std::size_t max_message = 16001;
inline constexpr std::size_t max_atomic_count = 5;
inline constexpr std::size_t transmit_depth = 32;
inline constexpr std::size_t receive_depth = 12;

[[noreturn]] void breach(const std::string& what);
inline void require(bool kept, const char* otherwise) {
  if (!kept) {
    breach(otherwise);
  }
}
/// For the results of the provider underneath.
void expect_success(ssize_t result, const char* call);

struct CloseInner {
  template <class T> void operator()(T* object) const {
    expect_success(fi_close(&object->fid), "fi_close");
  }
};
template <class T> using Inner = std::unique_ptr<T, CloseInner>;

template <class T, class Open> Inner<T> open_inner(const char* call, Open open) {
  T* object = nullptr;
  expect_success(open(&object), call);
  return Inner<T>{object};
}

/// An object that others are opened from or bound to, and that must outlive them.
class Node {
public:
  explicit Node(const char* kind) : kind_{kind} {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  void depend_on(Node& other);
  void require_unused() const;

private:
  const char* kind_;
  std::atomic<int> users_ = 0;
  std::vector<Node*> needs_;
};

/// The object behind one of libfabric's handles, all of which start with their `fid`.
template <class T> T& object_of(void* handle) {
  return static_cast<T&>(*static_cast<typename T::Handle*>(handle));
}

template <class T> int close_object(fid* handle) {
  T& object = object_of<T>(handle);
  object.require_unused();
  delete &object;
  return 0;
}

/// An operation table with only the entries that `fill` sets, made once.
template <class Table, class Fill> Table* table(Fill fill) {
  static Table made = [&] {
    Table entries{};
    entries.size = sizeof entries;
    fill(entries);
    return entries;
  }();
  return &made;
}

template <class T> fi_ops* closing() {
  return table<fi_ops>([](fi_ops& ops) { ops.close = close_object<T>; });
}

struct Endpoint;

/// What a region stands for. Operations that use it keep it, to see whether it was closed.
struct Pages {
  const std::byte* start = nullptr;
  std::size_t size = 0;
  std::uint64_t access = 0;
  Endpoint* endpoint = nullptr;
  pid_t marked_by = 0; ///< a child process does not inherit the mark
  bool closed = false;
};

struct Domain : fid_domain, Node {
  using Handle = fid_domain;
  Domain() : fid_domain{}, Node{"domain"} {}

  std::unique_ptr<fi_info, void (*)(fi_info*)> info{nullptr, fi_freeinfo};
  Inner<fid_fabric> inner_fabric;
  Inner<fid_domain> inner;
  bool chooses_keys = false;
  std::set<const void*> enabled_regions;
  Cache cache;
  std::atomic<bool> entered = false;
};

/// Held in every call: FI_THREAD_DOMAIN leaves it to the caller to keep threads apart.
class Turn {
public:
  explicit Turn(Domain& domain) : domain_{domain} {
    require(!domain.entered.exchange(true), "two threads are in one domain at once");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { domain_.entered = false; }

private:
  Domain& domain_;
};

struct Addresses : fid_av, Node {
  using Handle = fid_av;
  explicit Addresses(Domain& owner) : fid_av{}, Node{"address vector"}, domain{owner} {}

  Domain& domain;
  Inner<fid_av> inner;
  std::vector<card::Name> cards; ///< by address
};

/// One post, from its acceptance until its completion has been read and its data has left.
struct Work {
  enum class State { held, posted, finished };

  void finish(int outcome) {
    state = State::finished;
    error = outcome;
  }

  State state = State::held;
  fi_context2* context = nullptr; ///< null once the completion has been read
  bool is_receive = false;
  /// The caller did not ask for more, so it completes at once and leaves later, from `copy`.
  bool completes_early = false;
  std::vector<std::byte> copy;
  std::vector<std::shared_ptr<const Pages>> pages;
  iovec room{}; ///< of a receive
  std::function<ssize_t(Work&)> post;
  std::function<void()> when_read;
  std::size_t length = 0;
  int error = 0;
};

/// What an endpoint of the provider "card" has instead of an endpoint underneath.
class Card {
public:
  Card() = default;
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  virtual ~Card() = default;

  [[nodiscard]] virtual const card::Name& name() const = 0;
  /// Holds from when it returns.
  virtual void tell(const card::Exposure& exposure) = 0;
  /// Unless it returns an error, the order has left. `result` is for what an atomic fetches.
  virtual ssize_t post(Work& work, const card::Name& to, card::Order order, iovec result) = 0;
  /// Finishes what has been served, and the receives for which messages have come.
  virtual void collect(std::list<Work>& works) = 0;
};

/// What tells the two providers apart. Each library defines it.
struct Variant {
  const char* name;
  /// Null for "strict". `events` is an epoll set, to be readable when there is more to collect.
  int (*open_card)(int events, std::unique_ptr<Card>& out);
  bool (*has_atomics)();
};
extern const Variant variant;
inline bool is_card() { return variant.open_card != nullptr; }
/// CARD_PATIENT, for counting instructions: no post is refused, and each returns only once its
/// completion is there for the next poll.
bool is_patient();

/// Serves one endpoint, and holds its work.
struct Queue : fid_cq, Node {
  using Handle = fid_cq;
  explicit Queue(Domain& owner);

  /// True once in `times`, on average.
  bool one_in(unsigned times) { return !is_patient() && random() % times == 0; }
  /// Takes `work` over, or refuses it with -FI_EAGAIN.
  ssize_t accept(Work work, void* context);

  Domain& domain;
  Inner<fid_cq> inner;
  Card* card = nullptr;
  farside::Descriptor events; ///< a card's wait descriptor
  std::minstd_rand random;
  std::list<Work> works;
  Work* failed = nullptr; ///< for fi_cq_readerr
};

struct Endpoint : fid_ep, Node {
  using Handle = fid_ep;
  explicit Endpoint(Domain& owner) : fid_ep{}, Node{"endpoint"}, domain{owner} {}

  Domain& domain;
  Inner<fid_ep> inner;
  std::unique_ptr<Card> card;
  Addresses* addresses = nullptr;
  Queue* queue = nullptr;
  bool enabled = false;
};

int open_queue(fid_domain* handle, fi_cq_attr* attributes, fid_cq** out, void* context);
int try_wait(fid_fabric* fabric, fid** queues, int count);
int open_endpoint(fid_domain* handle, fi_info* info, fid_ep** out, void* context);
int open_region(fid* handle, const void* start, std::size_t size, std::uint64_t access,
                std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** out,
                void* context);

/// Enforces FI_MR_LOCAL and FI_MR_ENDPOINT on one buffer of an operation.
std::shared_ptr<const Pages> pages_of(const Endpoint& endpoint, void* descriptor, const void* start,
                                      std::size_t size, std::uint64_t access);

/// STRICT_SEED, or a random one. A breach prints it.
unsigned seed();

} // namespace strict
