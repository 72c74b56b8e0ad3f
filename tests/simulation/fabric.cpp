#include "fabric.hpp"

#include "heap.hpp"
#include "kernel.hpp"

#include <cstring>

namespace farside::simulation {

using transport::AtomicForm;
using transport::AtomicKind;
using transport::Post;
using transport::Via;
using transport::Waiter;

namespace {

/// About those of real back ends.
constexpr std::size_t address_bytes = 64;
constexpr std::size_t key_bytes = 32;
constexpr int most_jobs_per_poll = 16;

Bytes padded_to(std::size_t bytes, std::uint64_t number) {
  Bytes name = ByteWriter{}.value(number).take();
  name.resize(bytes);
  return name;
}

class HeapBuffer final : public transport::Buffer {
public:
  explicit HeapBuffer(std::size_t bytes)
      : bytes_{std::make_unique_for_overwrite<std::byte[]>(bytes)} {}
  std::byte* data() noexcept override { return bytes_.get(); }

private:
  std::unique_ptr<std::byte[]> bytes_;
};

struct Key final : transport::RemoteKey {
  explicit Key(std::uint64_t its_number) noexcept : number{its_number} {}
  std::uint64_t number;
};

/// Returns what it held.
Bytes apply_atomic(std::span<std::byte> element, AtomicKind kind, ByteSpan operand,
                   ByteSpan expected) {
  Bytes old{element.begin(), element.end()};
  if (kind.form == AtomicForm::compare_swap ? std::ranges::equal(old, expected)
                                            : kind.op == Op::replace) {
    std::ranges::copy(operand, element.begin());
  } else if (kind.form != AtomicForm::compare_swap && kind.op == Op::sum) {
    std::uint64_t sum = 0;
    std::uint64_t added = 0;
    std::memcpy(&sum, old.data(), old.size());
    std::memcpy(&added, operand.data(), operand.size());
    sum += added;
    std::memcpy(element.data(), &sum, element.size());
  }
  return old;
}

} // namespace

class Fabric::Memory final : public transport::Registration {
public:
  Memory(Fabric& fabric, std::span<std::byte> memory)
      : fabric_{fabric}, number_{fabric.scheduler_.dice().word()} {
    const Charge nobodys;
    fabric.registered_.emplace(number_, memory);
  }
  ~Memory() override { fabric_.registered_.erase(number_); }

  [[nodiscard]] Bytes key() const override { return padded_to(key_bytes, number_); }

private:
  Fabric& fabric_;
  std::uint64_t number_;
};

class Fabric::Channel final : public transport::Channel {
public:
  Channel(Fabric& fabric, Via via)
      : fabric_{fabric}, scheduler_{fabric.scheduler_}, nature_{fabric.nature_}, via_{via},
        number_{fabric.sockets_.size()}, own_{open_socket()} {}

  [[nodiscard]] Bytes address() const override { return padded_to(address_bytes, number_); }

  std::unique_ptr<transport::Endpoint> connect(ByteSpan address) override {
    Socket& far = fabric_.sockets_.at(ByteReader{address}.value<std::uint64_t>());
    if (via_ == Via::network && far.rank != own_.rank) {
      const Charge nobodys;
      traffic().connected.insert(far.rank);
      fabric_.traffic_[index(far.rank)].connected.insert(own_.rank);
    }
    return std::make_unique<Link>(far, scheduler_.now() +
                                           (via_ == Via::network ? nature_.to_connect : Time{}));
  }
  std::unique_ptr<transport::RemoteKey> unpack_key(transport::Endpoint& /*endpoint*/,
                                                   ByteSpan key) override {
    return std::make_unique<Key>(ByteReader{key}.value<std::uint64_t>());
  }
  std::unique_ptr<transport::Buffer> make_buffer() override {
    traffic().buffer_bytes += static_cast<std::int64_t>(nature_.max_message);
    return std::make_unique<HeapBuffer>(nature_.max_message);
  }

  Post send(transport::Endpoint& to, transport::Buffer& buffer, std::size_t bytes,
            Waiter& waiter) override {
    Link& link = static_cast<Link&>(to);
    const Charge nobodys;
    if (bytes > nature_.max_message) {
      condemn(text("a message has ", bytes, " bytes"));
    }
    if (!admits(link)) {
      return Post::retry;
    }
    const Mishap mishap = next_mishap(link);
    const auto carry = [&fabric = fabric_, &far = link.far, via = via_, mishap](ByteSpan message) {
      if (mishap == Mishap::none) {
        fabric.scheduler_.after(
            fabric.travel_time(via), [&fabric, &far, copy = copy_bytes(message)]() mutable {
              fabric.deliver(far, [&fabric, copy = std::move(copy),
                                   rank = far.rank](transport::Receiver& receiver) {
                if (fabric.nature_.to_receive != Time{}) {
                  fabric.scheduler_.sleep(fabric.nature_.to_receive);
                }
                const Charge its{rank};
                receiver.receive(copy);
              });
            });
      }
    };
    const Time leaving = time_to_leave(bytes);
    if (via_ == Via::shm) {
      carry({buffer.data(), bytes});
      return Post::done;
    }
    // The buffer is read as late as may be.
    scheduler_.after(leaving, [&fabric = fabric_, &own = own_, carry, &buffer, bytes,
                               finish = finisher(link, waiter), mishap] {
      if (!fabric.is_gone(own)) {
        carry({buffer.data(), bytes});
        finish(mishap == Mishap::reported ? "the connection was reset" : nullptr, {});
      }
    });
    return Post::posted;
  }

  Post write(transport::RemoteMemory to, ByteSpan source, Waiter& waiter) override {
    return access(to, source.size(), {}, waiter, [&] {
      Bytes copy = copy_bytes(source);
      if (fabric_.spoilt_writes_ > 0 && --fabric_.spoilt_writes_ >= 0) {
        copy.back() ^= std::byte{1};
      }
      return [copy = std::move(copy)](std::span<std::byte> memory) {
        std::ranges::copy(copy, memory.begin());
        return Bytes{};
      };
    });
  }
  Post read(transport::RemoteMemory from, std::span<std::byte> result, Waiter& waiter) override {
    return access(from, result.size(), result, waiter, [] { return copy_bytes; });
  }
  Post atomic(transport::RemoteMemory at, AtomicKind kind, transport::AtomicBuffers buffers,
              Waiter& waiter) override {
    const std::size_t size = size_of(kind.type);
    const auto copy_of = [size](const std::byte* value) {
      return value != nullptr ? copy_bytes({value, size}) : Bytes{};
    };
    return access(at, size, {buffers.result, kind.form != AtomicForm::update ? size : 0}, waiter,
                  [&] {
                    return [kind, operand = copy_of(buffers.source),
                            expected = copy_of(buffers.expected)](std::span<std::byte> element) {
                      return apply_atomic(element, kind, operand, expected);
                    };
                  });
  }

  bool poll(transport::Receiver& receiver) override {
    scheduler_.step();
    const Charge nobodys;
    int jobs = 0;
    for (; jobs < most_jobs_per_poll && !own_.inbox.empty(); ++jobs) {
      const Job job = std::move(own_.inbox.front());
      own_.inbox.pop_front();
      job(receiver);
      scheduler_.note_activity();
    }
    return jobs != 0;
  }

  [[nodiscard]] int wait_descriptor() const noexcept override { return own_.bell; }
  bool arm() override {
    silence_bell(own_.bell);
    return own_.inbox.empty();
  }
  void abandon(transport::Endpoint& endpoint) noexcept override {
    *static_cast<Link&>(endpoint).is_abandoned = true;
  }
  void close() noexcept override {
    own_.is_closed = true;
    own_.inbox.clear();
  }

private:
  enum class Mishap : std::uint8_t { none, silent, reported };
  struct Link final : transport::Endpoint {
    Link(Socket& socket, Time ready) : far{socket}, ready_at{ready} {}
    Socket& far;
    Time ready_at;
    std::shared_ptr<bool> is_abandoned = std::make_shared<bool>(false);
  };
  /// Has the origin's next poll copy the result, and tell the waiter.
  using Finish = std::function<void(const char* failure, Bytes result)>;

  Socket& open_socket() {
    const Charge nobodys;
    return fabric_.sockets_.emplace_back(Socket{scheduler_.rank(), open_bell()});
  }
  Traffic& traffic() { return fabric_.traffic_[index(own_.rank)]; }

  bool admits(const Link& link) {
    scheduler_.step();
    return scheduler_.now() >= link.ready_at && own_.in_flight < nature_.most_in_flight &&
           !scheduler_.dice().one_in(nature_.refusals) &&
           !(via_ == Via::network && nature_.to_the_dead == Void::refuses &&
             fabric_.is_gone(link.far));
  }

  Mishap next_mishap(const Link& link) {
    if (via_ == Via::shm || link.far.rank == own_.rank) {
      return Mishap::none;
    }
    if (auto reset = fabric_.resets_.extract(fabric_.network_posts_++)) {
      reset.mapped().done();
      return reset.mapped().is_silent ? Mishap::silent : Mishap::reported;
    }
    return !fabric_.is_gone(link.far)           ? Mishap::none
           : nature_.to_the_dead == Void::fails ? Mishap::reported
                                                : Mishap::silent;
  }

  Time time_to_leave(std::size_t bytes) {
    scheduler_.note_activity();
    ++traffic().messages;
    traffic().bytes += static_cast<std::int64_t>(bytes);
    own_.busy_until = std::max(own_.busy_until, scheduler_.now());
    if (nature_.bytes_per_nanosecond != 0) {
      own_.busy_until +=
          Time{static_cast<Time::rep>(static_cast<double>(bytes) / nature_.bytes_per_nanosecond)};
    }
    return own_.busy_until - scheduler_.now();
  }

  Finish finisher(const Link& link, Waiter& waiter, std::span<std::byte> place = {}) {
    ++own_.in_flight;
    return [&fabric = fabric_, &own = own_, &waiter, place,
            is_abandoned = link.is_abandoned](const char* failure, Bytes result) {
      fabric.deliver(own, [=, &own, &waiter, result = std::move(result)](transport::Receiver&) {
        --own.in_flight;
        if (failure == nullptr && !*is_abandoned) {
          std::copy_n(result.begin(), place.size(), place.begin());
        }
        const Charge its{own.rank};
        waiter.finished(failure);
      });
    };
  }

  /// `prepare` gives what is to be done to the target's bytes, which returns any result.
  template <class Prepare>
  Post access(transport::RemoteMemory at, std::size_t bytes, std::span<std::byte> result,
              Waiter& waiter, Prepare prepare) {
    Link& link = static_cast<Link&>(at.endpoint);
    const Charge nobodys;
    if (!admits(link)) {
      return Post::retry;
    }
    const Mishap mishap = next_mishap(link);
    if (mishap == Mishap::silent) { // and so it never finishes
      return Post::posted;
    }
    Fabric& fabric = fabric_;
    const auto serve = [&fabric, apply = prepare(), finish = finisher(link, waiter, result), mishap,
                        key = static_cast<Key&>(at.key).number, offset = at.offset, bytes,
                        &far = link.far] {
      const auto found = fabric.registered_.find(key);
      const char* const failure = mishap == Mishap::reported || fabric.is_gone(far)
                                      ? "the connection was reset"
                                  : found == fabric.registered_.end() ? "the key is not valid"
                                                                      : nullptr;
      if (failure == nullptr && offset + bytes > found->second.size()) {
        condemn("a native operation leaves its registration");
      }
      Bytes found_there =
          failure == nullptr ? apply(found->second.subspan(offset, bytes)) : Bytes{};
      fabric.scheduler_.after(fabric.travel_time(Via::network),
                              [=, answer = std::move(found_there)] { finish(failure, answer); });
    };
    scheduler_.after(time_to_leave(bytes) + fabric.travel_time(via_),
                     [&fabric, &far = link.far, serve] {
                       if (fabric.nature_.offload != Offload::none || fabric.is_gone(far)) {
                         serve();
                       } else { // emulated, by the target's polls
                         fabric.deliver(far, [serve](transport::Receiver&) { serve(); });
                       }
                       fabric.scheduler_.rouse(far.rank);
                     });
    return Post::posted;
  }

  Fabric& fabric_;
  Scheduler& scheduler_;
  const Nature& nature_;
  Via via_;
  std::size_t number_;
  Socket& own_;
};

class Fabric::Card final : public transport::Backend {
public:
  Card(Fabric& fabric, Via via) : fabric_{fabric}, via_{via} {
    traits_.name = "simulated";
    traits_.max_message = fabric.nature_.max_message;
    traits_.medium = transport::Medium::card;
    if (via == Via::network) {
      traits_.max_transfer = std::size_t{1} << 20;
      traits_.native_threshold = fabric.nature_.native_threshold;
      traits_.offload = fabric.nature_.offload;
    }
  }

  [[nodiscard]] const transport::Traits& traits() const noexcept override { return traits_; }
  std::unique_ptr<transport::Channel> open_channel() override {
    return std::make_unique<Channel>(fabric_, via_);
  }
  std::unique_ptr<transport::Registration> register_memory(std::span<std::byte> memory) override {
    return std::make_unique<Memory>(fabric_, memory);
  }
  [[nodiscard]] std::size_t atomic_limit(AtomicKind kind) const override {
    const bool is_word = kind.type == ElementType::uint64 || kind.type == ElementType::uint32;
    const bool is_simple = kind.op == Op::sum || kind.op == Op::replace || kind.op == Op::no_op;
    return traits_.offload >= Offload::atomics && is_word && is_simple ? 1 : 0;
  }

private:
  Fabric& fabric_;
  Via via_;
  transport::Traits traits_;
};

Fabric::Fabric(Scheduler& scheduler, std::vector<int> nodes, Nature nature)
    : scheduler_{scheduler}, nodes_{std::move(nodes)}, nature_{nature}, traffic_(nodes_.size()) {
  for (int rank = 0; const int node : nodes_) {
    members_[node].push_back(rank++);
  }
}

std::unique_ptr<transport::Backend> Fabric::open(Via via) {
  return std::make_unique<Card>(*this, via);
}

void Fabric::reset_after(std::uint64_t posts, bool is_silent, std::function<void()> done) {
  resets_[network_posts_ + posts] = {is_silent, std::move(done)};
}

Time Fabric::travel_time(Via via) {
  Dice& dice = scheduler_.dice();
  return (via == Via::shm ? nature_.latency_in_node : nature_.latency) +
         Time{dice.below(nature_.jitter.count() + 1) >> dice.below(8)};
}

void Fabric::deliver(Socket& to, Job job) {
  if (is_gone(to)) {
    return;
  }
  to.inbox.push_back(std::move(job));
  ring_bell(to.bell);
  scheduler_.rouse(to.rank);
  if (const int node = nodes_[index(to.rank)];
      nature_.rouses_nodes && std::exchange(roused_[node], scheduler_.now()) != scheduler_.now()) {
    for (const int rank : members_[node]) {
      scheduler_.rouse(rank);
    }
  }
}

} // namespace farside::simulation
