// Operations that the back end carries out itself.

#include "core/first_error.hpp"
#include "window/access/port.hpp"

#include <algorithm>

namespace farside::detail {

using transport::Natives;
using transport::RemoteKey;
using transport::Stream;
using transport::Via;

RemoteKey* Port::key_of(Target& target) {
  if (!target.key) {
    Stream& stream = *target.stream;
    const Bytes& packed = stream.lane().via() == Via::shm
                              ? parts_.segments.find(target.rank)->cma_key
                              : parts_.segments.network_keys[target.rank];
    target.key = packed.empty() ? nullptr : stream.unpack_key(packed);
  }
  return target.key->get();
}

template <class Start>
void Port::post(Guard& guard, Target& target, transport::Tracker* tracker, Start start) {
  Stream& stream = *target.stream;
  await(guard, target, "an operation", [&] {
    soil(target);
    try {
      return stream.natives().post(
          tracker, parts_.health.natives_in_flight, [&](Natives::Flight& flight) {
            // The flight is counted by now, so whoever revokes either waits for it or is seen here.
            return parts_.health.is_revoked() ? transport::Post::retry : start(flight);
          });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::peer_failed) {
        throw;
      }
      stream.peer().lose(text("cannot be reached: ", error.what()));
      stream.check_health();
      return false;
    }
  });
  target.issued.natives = stream.natives().posted();
  if (stream.natives().retired() != stream.natives().posted() && tracker != nullptr) {
    engine().hand_over(worker_);
  }
}

bool Port::try_native(Guard& guard, Target& target, const Transfer& transfer) {
  RemoteKey* const key = key_of(target);
  if (key != nullptr) {
    transfer_natively(guard, target, *key, static_cast<std::uint64_t>(transfer.offset), transfer);
  }
  return key != nullptr;
}

void Port::transfer_natively(Guard& guard, Target& target, RemoteKey& key, std::uint64_t offset,
                             const Transfer& transfer) {
  transport::Lane& lane = target.stream->lane();
  transport::Endpoint& endpoint = lane.outbox().endpoint(target.stream->route());
  for (std::size_t done = 0; done < transfer.bytes;) {
    const std::size_t bytes = std::min(transfer.bytes - done, lane.traits().max_transfer);
    const transport::RemoteMemory remote{endpoint, key, offset + done};
    post(guard, target, transfer.tracker, [&](Natives::Flight& flight) {
      return transfer.action == Action::get
                 ? lane.channel().read(remote, {transfer.result + done, bytes}, flight)
                 : lane.channel().write(remote, {flight.keep(transfer.source + done, bytes), bytes},
                                        flight);
    });
    done += bytes;
  }
  tally(*target.native, transfer.bytes);
}

bool Port::try_pinned_native(Guard& guard, Target& target, const Transfer& transfer) {
  const auto ask_owner = [&](Question question, std::uint64_t offset) {
    return ask(guard, target, {question, offset, transfer.bytes}, "an operation");
  };
  const auto offset = static_cast<std::uint64_t>(transfer.offset);
  const transport::Answer pinned = ask_owner(Question::pin, offset);
  if (pinned.text.empty()) { // it spans regions, or is out of range: the batch will tell
    return false;
  }
  ByteReader in{pinned.text};
  const auto region = in.value<std::uint64_t>();
  Stream& stream = *target.stream;
  std::unique_ptr<RemoteKey> key;
  FirstError errors;
  errors.run([&] {
    if ((key = stream.unpack_key(in.bytes()))) {
      transfer_natively(guard, target, *key, offset - region, transfer);
    }
  });
  errors.run([&] { await_natives(guard, target, "an operation"); });
  const bool done = key != nullptr;
  stream.dispose(std::move(key));
  errors.run([&] { ask_owner(Question::unpin, region); });
  errors.rethrow();
  return done;
}

void Port::nic_atomic(const Transfer& transfer) {
  using transport::AtomicForm;
  const transport::AtomicKind kind{transfer.action == Action::compare_swap
                                       ? AtomicForm::compare_swap
                                   : transfer.has_result() ? AtomicForm::fetch
                                                           : AtomicForm::update,
                                   transfer.type, transfer.op};
  const std::size_t element = transfer.element();
  if (transfer.offset % static_cast<std::int64_t>(element) != 0) {
    fail(ErrorCode::unsupported, parts_.health.title(),
         " uses the NIC's atomics, which need aligned ", "elements, and offset ", transfer.offset,
         " is no multiple of ", element);
  }
  if (parts_.segments.path(transfer.rank) == Path::shm) {
    complete(transfer.rank, Completion::remote, "an operation"); // another stream has the rest
  }

  // The NIC wants packed operands, and a rank of this node has no flush that would look at the
  // network. Both cases wait here.
  Bytes operands(transfer.source_layout != nullptr ? transfer.bytes : 0);
  Bytes results(transfer.result_layout != nullptr ? transfer.bytes : 0);
  const bool waits =
      !operands.empty() || !results.empty() || parts_.segments.find(transfer.rank) != nullptr;
  if (!operands.empty()) {
    transfer.source_layout->pack(transfer.source, operands.data());
  }
  const std::byte* source = operands.empty() ? transfer.source : operands.data();
  std::byte* result = results.empty() ? transfer.result : results.data();

  Guard guard{worker_.lock};
  Target& to = target(transfer.rank, Via::network);
  Stream& stream = *to.stream;
  await(guard, to, to.after, Completion::remote, "order");
  if (parts_.segments.ordered) { // no fabric promises an order
    await_natives(guard, to, "an operation");
  }
  RemoteKey& key = *key_of(to);
  transport::Endpoint& endpoint = stream.lane().outbox().endpoint(stream.route());
  const std::size_t most = engine().backend(Via::network)->atomic_limit(kind);

  for (Cursor cursor{transfer.target_layout, transfer.bytes}; cursor.remaining() != 0;) {
    const Run run = cursor.next(std::min(most, cursor.remaining() / element) * element);
    for (std::uint64_t block = 0; block < run.count; ++block) {
      const std::int64_t offset =
          transfer.offset + run.offset + static_cast<std::int64_t>(block) * run.stride;
      post(guard, to, transfer.tracker, [&](Natives::Flight& flight) {
        if (kind.form == AtomicForm::compare_swap) {
          std::copy_n(transfer.expected, element, flight.expected.begin());
        }
        return stream.lane().channel().atomic(
            {endpoint, key, static_cast<std::uint64_t>(offset)}, kind,
            {run.length / element, source == nullptr ? nullptr : flight.keep(source, run.length),
             flight.expected.data(), result},
            flight);
      });
      source += source == nullptr ? 0 : run.length;
      result += result == nullptr ? 0 : run.length;
    }
  }
  tally(worker_.stats.network_atomic, transfer.bytes);
  if (waits) {
    const transport::Mark reached = to.issued;
    await_natives(guard, to, "an operation");
    if (!results.empty()) {
      transfer.result_layout->unpack(results.data(), transfer.result);
    }
    conclude(to, reached, "an operation");
  }
}

} // namespace farside::detail
