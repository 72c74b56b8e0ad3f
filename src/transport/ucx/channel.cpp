#include "transport/ucx/channel.hpp"

#include "transport/ucx/context.hpp"
#include "transport/ucx/key.hpp"
#include "transport/ucx/link.hpp"
#include "transport/ucx/operation.hpp"

#include <array>
#include <chrono>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <utility>

namespace farside::transport::ucx {
namespace {

constexpr unsigned message_id = 0;
/// Cancelling is local to the device, so this is reached only if that has failed too.
constexpr std::chrono::seconds cancel_limit{1};

class MappedBuffer final : public Buffer {
public:
  explicit MappedBuffer(ucp_context_h context) : mapping_{context, bytes_} {}
  std::byte* data() noexcept override { return bytes_.data(); }
  [[nodiscard]] ucp_mem_h handle() const noexcept { return mapping_.get(); }

private:
  alignas(16) std::array<std::byte, max_message> bytes_; // untouched, so not yet resident
  Mapping mapping_;
};

struct LinkEndpoint final : Endpoint {
  explicit LinkEndpoint(Link& shared) noexcept : link{shared} {}
  Link& link;
};

Link& link_of(Endpoint& endpoint) noexcept { return static_cast<LinkEndpoint&>(endpoint).link; }

LinkKey& key_of(RemoteMemory memory) noexcept { return static_cast<LinkKey&>(memory.key); }

void start_send(Operation& operation) noexcept {
  auto& buffer = static_cast<MappedBuffer&>(*operation.buffer);
  ucp_request_param_t params = operation.request_params();
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMH;
  params.flags = UCP_AM_SEND_FLAG_EAGER; // a rendezvous would need this side to poll again
  params.memh = buffer.handle();
  operation.track(ucp_am_send_nbx(operation.link->main(), message_id, nullptr, 0, buffer.data(),
                                  operation.bytes, &params));
}

WorkerHandle create_worker(ucp_context_h context) {
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &params, &worker), "create a worker");
  return WorkerHandle{worker};
}

class Worker final : public Channel {
public:
  explicit Worker(ucp_context_h context) : context_{context}, worker_{create_worker(context)} {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = message_id;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    check(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "set a message handler");
    check(ucp_worker_get_efd(worker_.get(), &wait_descriptor_), "make a descriptor to wait on");
  }
  ~Worker() override { close(); }

  [[nodiscard]] Bytes address() const override {
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check(ucp_worker_get_address(worker_.get(), &address, &size), "give a worker's address");
    const auto release = [this](ucp_address_t* given) {
      ucp_worker_release_address(worker_.get(), given);
    };
    const std::unique_ptr<ucp_address_t, decltype(release)> owner{address, release};
    const auto* const first = reinterpret_cast<const std::byte*>(address);
    return {first, first + size};
  }

  std::unique_ptr<Endpoint> connect(ByteSpan address) override {
    operations_.expect_links(links_.size() + 1);
    auto& [stored, link] =
        *links_.try_emplace({reinterpret_cast<const char*>(address.data()), address.size()}).first;
    if (!link) {
      link = std::make_unique<Link>(worker_.get(), std::as_bytes(std::span{stored}), link_failed_);
    }
    return std::make_unique<LinkEndpoint>(*link);
  }

  std::unique_ptr<RemoteKey> unpack_key(Endpoint&, ByteSpan key) override {
    return std::make_unique<LinkKey>(ByteReader{key});
  }

  std::unique_ptr<Buffer> make_buffer() override {
    return std::make_unique<MappedBuffer>(context_);
  }

  Post send(Endpoint& to, Buffer& buffer, std::size_t bytes, Waiter& waiter) override {
    return post(to, Lane::main, waiter, [&](Link& /*link*/, Operation& operation) {
      operation.buffer = &buffer;
      operation.bytes = bytes;
      start_send(operation);
    });
  }

  Post write(RemoteMemory to, ByteSpan source, Waiter& waiter) override {
    return post(to.endpoint, Lane::main, waiter, [&](Link& link, Operation& operation) {
      LinkKey& key = key_of(to);
      const ucp_request_param_t params = operation.request_params();
      const auto put = [&](ByteSpan bytes) {
        return ucp_put_nbx(link.main(), bytes.data(), bytes.size(), key.address(to.offset),
                           key.for_main(link), &params);
      };
      ucs_status_ptr_t request = put(source);
      // UCX registers a long source with write access, which read-only memory does not allow.
      if (UCS_PTR_IS_ERR(request) && link.failure() == UCS_OK) [[unlikely]] {
        operation.copy.assign(source.begin(), source.end());
        request = put(operation.copy);
      }
      operation.track(request);
      operations_.await_flush(operation);
    });
  }

  Post read(RemoteMemory from, std::span<std::byte> result, Waiter& waiter) override {
    return post(from.endpoint, Lane::main, waiter, [&](Link& link, Operation& operation) {
      LinkKey& key = key_of(from);
      const ucp_request_param_t params = operation.request_params();
      operation.track(ucp_get_nbx(link.main(), result.data(), result.size(),
                                  key.address(from.offset), key.for_main(link), &params));
    });
  }

  // Every form fetches, since the reply shows in one round trip that the target has applied it.
  Post atomic(RemoteMemory at, AtomicKind kind, AtomicBuffers buffers, Waiter& waiter) override {
    LinkKey& key = key_of(at);
    const std::size_t size = size_of(kind.type);
    const std::optional<ucp_atomic_op_t> opcode = atomic_opcode(kind);
    if (!opcode || buffers.count != 1 || key.address(at.offset) % size != 0) {
      fail(ErrorCode::unsupported, "UCX's atomics take one aligned element of 4 or 8 bytes");
    }
    if (!open_gate(at)) {
      return Post::retry;
    }
    return post(at.endpoint, Lane::atomics, waiter, [&](Link& link, Operation& operation) {
      if (kind.form == AtomicForm::compare_swap) {
        std::memcpy(&operation.operand, buffers.expected, size);
        std::memcpy(&operation.reply, buffers.source, size); // where UCX takes the new value from
      } else if (kind.op != Op::no_op) {
        std::memcpy(&operation.operand, buffers.source, size);
      }
      if (kind.form != AtomicForm::update) {
        operation.result = {buffers.result, size};
      }
      ucp_request_param_t params = operation.request_params();
      params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
      params.datatype = ucp_dt_make_contig(size);
      params.reply_buffer = &operation.reply;
      operation.track(ucp_atomic_op_nbx(link.for_atomics(), *opcode, &operation.operand, 1,
                                        key.address(at.offset), key.for_atomics(link), &params));
    });
  }

  bool poll(Receiver& receiver) override {
    operations_.flush_writes();
    bool active = !early_.empty();
    if (active) {
      for (const Bytes& message : std::exchange(early_, {})) {
        receiver.receive(message);
      }
    } else {
      receiver_ = &receiver;
      active = ucp_worker_progress(worker_.get()) != 0;
      receiver_ = nullptr;
    }
    active |= operations_.report();
    if (link_failed_) [[unlikely]] {
      close_failed_links();
      return true;
    }
    return active;
  }

  [[nodiscard]] int wait_descriptor() const noexcept override { return wait_descriptor_; }

  bool arm() override {
    if (has_news()) {
      return false;
    }
    const ucs_status_t status = ucp_worker_arm(worker_.get());
    if (status == UCS_ERR_BUSY) {
      return false;
    }
    check(status, "prepare to sleep");
    // Verbs announces only what completes from now on, and UCX does not look for what came since
    // the last poll.
    return ucp_worker_progress(worker_.get()) == 0 && !has_news();
  }

  void abandon(Endpoint& endpoint) noexcept override {
    link_of(endpoint).commit();
    link_of(endpoint).close();
  }

  void close() noexcept override {
    if (std::exchange(closed_, true)) {
      return;
    }
    for (const auto& [address, link] : links_) {
      if (link) {
        link->commit();
        link->close();
      }
    }
    operations_.flush_writes(); // which fails them
    const auto deadline = std::chrono::steady_clock::now() + cancel_limit;
    while (operations_.use_callers_memory() && std::chrono::steady_clock::now() < deadline) {
      if (ucp_worker_progress(worker_.get()) == 0) {
        std::this_thread::yield();
      }
    }
  }

private:
  static ucs_status_t on_message(void* self, const void*, std::size_t, void* data, std::size_t size,
                                 const ucp_am_recv_param_t* params) noexcept {
    auto& worker = *static_cast<Worker*>(self);
    // No farside sends by rendezvous, whose `data` is not the message.
    if (worker.closed_ || (params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
      return UCS_OK;
    }
    const ByteSpan message{static_cast<const std::byte*>(data), size};
    if (worker.receiver_ != nullptr) {
      worker.receiver_->receive(message);
    } else {
      try {
        persist([&] { worker.early_.emplace_back(message.begin(), message.end()); });
      } catch (const std::bad_alloc&) { // its sender's pings find that it is lost
      }
    }
    return UCS_OK;
  }

  /// Whether `poll` has work that UCX will not announce.
  [[nodiscard]] bool has_news() const noexcept {
    return link_failed_ || operations_.has_completed() || operations_.has_unflushed() ||
           !early_.empty();
  }

  /// `start` makes the requests, and throws only before the first.
  template <class Start>
  Post post(Endpoint& endpoint, Lane lane, Waiter& waiter, const Start& start) {
    Link& link = link_of(endpoint);
    if (!link.has_room(lane)) {
      return Post::retry;
    }
    Operation& operation = operations_.begin(link, lane, waiter);
    operation.status = link.failure();
    try {
      if (operation.status == UCS_OK) {
        start(link, operation);
      }
    } catch (...) {
      operation.result = {};
      operations_.end(operation);
      throw;
    }
    if (operation.buffer == nullptr) {
      link.commit();
    }
    return operations_.end(operation);
  }

  /// False while the connection for atomics is being made.
  bool open_gate(RemoteMemory at) {
    using enum AtomicGate::State;
    AtomicGate& gate = link_of(at.endpoint).gate();
    if (link_of(at.endpoint).failure() != UCS_OK) {
      return true;
    }
    if (gate.state == shut) {
      const auto read_a_byte = [&](Link& link, Operation& operation) {
        const ucp_request_param_t params = operation.request_params();
        operation.track(ucp_get_nbx(link.for_atomics(), &operation.reply, 1,
                                    key_of(at).address(at.offset), key_of(at).for_atomics(link),
                                    &params));
      };
      gate.state =
          post(at.endpoint, Lane::atomics, gate, read_a_byte) == Post::done ? open : opening;
    }
    return gate.state == open;
  }

  void close_failed_links() noexcept {
    link_failed_ = false;
    for (const auto& [address, link] : links_) {
      if (link && link->failure() != UCS_OK) {
        link->close();
        operations_.give_up_atomics(*link);
        if (link->may_redial() && operations_.holds_all_of(*link)) {
          link->redial();
          operations_.repeat(*link, start_send);
        }
        link_failed_ |= link->may_redial();
      }
    }
  }

  ucp_context_h context_;
  Receiver* receiver_ = nullptr; ///< during a poll
  std::vector<Bytes> early_;     ///< came outside a poll: in `arm`, or in a send to `self`
  int wait_descriptor_ = -1;
  bool link_failed_ = false;
  bool closed_ = false;
  Operations operations_;
  std::map<std::string, std::unique_ptr<Link>> links_; ///< by address; null if connecting failed
  WorkerHandle worker_; ///< last, because it calls back into the others as it is destroyed
};

} // namespace

std::unique_ptr<Channel> open_worker(ucp_context_h context) {
  return std::make_unique<Worker>(context);
}

std::optional<ucp_atomic_op_t> atomic_opcode(AtomicKind kind) noexcept {
  const bool integer = detail::is_integer(kind.type) && size_of(kind.type) >= 4;
  const bool word =
      integer || kind.type == ElementType::float32 || kind.type == ElementType::float64;
  const auto when = [](bool fits, ucp_atomic_op_t opcode) {
    return fits ? std::optional{opcode} : std::nullopt;
  };
  if (kind.form == AtomicForm::compare_swap) {
    return when(integer, UCP_ATOMIC_OP_CSWAP);
  }
  switch (kind.op) {
  case Op::sum: return when(integer, UCP_ATOMIC_OP_ADD);
  case Op::bit_and: return when(integer, UCP_ATOMIC_OP_AND);
  case Op::bit_or: return when(integer, UCP_ATOMIC_OP_OR);
  case Op::bit_xor: return when(integer, UCP_ATOMIC_OP_XOR);
  case Op::replace: return when(word, UCP_ATOMIC_OP_SWAP);
  case Op::no_op: return when(word && kind.form == AtomicForm::fetch, UCP_ATOMIC_OP_ADD); // of 0
  default: return std::nullopt;
  }
}

} // namespace farside::transport::ucx
