// The endpoint: checks each post, and turns it into work for the queue to release later.

#include "objects.hpp"

#include <utility>

namespace strict {
namespace {

using Kind = card::Order::Kind;

constexpr std::uint64_t inner_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;

/// One post in the making. Its buffers are checked as they are named.
class Post {
public:
  explicit Post(fid_ep* handle) : endpoint_{object_of<Endpoint>(handle)}, turn_{endpoint_.domain} {
    require(endpoint_.enabled, "an endpoint is used before it is enabled");
  }

  void use(void* const* descriptor, const void* start, std::size_t size, std::uint64_t access) {
    require(size <= max_message, "an operation is longer than max_msg_size");
    work.pages.push_back(
        pages_of(endpoint_, descriptor != nullptr ? *descriptor : nullptr, start, size, access));
  }

  /// The one buffer that leaves. Unless `flags` ask for a completion level in `needed`, the
  /// operation completes while its data is still here.
  iovec source(void* const* descriptor, iovec buffer, std::uint64_t access, std::uint64_t flags,
               std::uint64_t needed) {
    use(descriptor, buffer.iov_base, buffer.iov_len, access);
    if ((flags & needed) != 0) {
      return buffer;
    }
    const auto* const first = static_cast<const std::byte*>(buffer.iov_base);
    work.copy.assign(first, first + buffer.iov_len);
    work.completes_early = true;
    return {work.copy.data(), work.copy.size()};
  }

  ssize_t order(void* context, fi_addr_t to, const card::Order& order, iovec result = {}) {
    require(to < endpoint_.addresses->cards.size(), "an address is not in the address vector");
    work.post = [=, card = endpoint_.card.get(), name = endpoint_.addresses->cards[to]](Work& own) {
      return card->post(own, name, order, result);
    };
    return endpoint_.queue->accept(std::move(work), context);
  }

  /// `call` posts it underneath, given the endpoint and the context there.
  template <class Call> ssize_t submit(void* context, Call call) {
    work.post = [call, inner = endpoint_.inner.get()](Work& own) mutable {
      return call(inner, &own);
    };
    return endpoint_.queue->accept(std::move(work), context);
  }

  Work work;

private:
  Endpoint& endpoint_;
  Turn turn_;
};

card::Span span_of(iovec buffer) { return {card::address_of(buffer.iov_base), buffer.iov_len}; }

template <class Remote> Remote only_target(const Remote* remote, std::size_t count) {
  require(count == 1, "an operation has more than one remote buffer");
  require(remote->key <= UINT32_MAX, "a remote key has more than 32 bits, or is not yet enabled");
  return *remote;
}

template <class Message> auto only_buffer(const Message* message) {
  require(message->iov_count == 1, "an operation has more than one local buffer");
  return *message->msg_iov;
}

ssize_t receive(fid_ep* handle, void* start, std::size_t size, void* descriptor, fi_addr_t from,
                void* context) {
  Post post{handle};
  post.use(&descriptor, start, size, FI_RECV);
  post.work.is_receive = true;
  post.work.room = {start, size};
  return post.submit(context, [=](fid_ep* inner, void* own) {
    return fi_recv(inner, start, size, nullptr, from, own);
  });
}

ssize_t send(fid_ep* handle, const fi_msg* message, std::uint64_t flags) {
  Post post{handle};
  const iovec local = post.source(message->desc, only_buffer(message), FI_SEND, flags,
                                  FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE);
  if (is_card()) {
    return post.order(message->context, message->addr, {Kind::message, span_of(local)});
  }
  return post.submit(message->context, [local, to = message->addr](fid_ep* inner, void* own) {
    const fi_msg forwarded{&local, nullptr, 1, to, own, 0};
    return fi_sendmsg(inner, &forwarded, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
  });
}

template <bool is_write>
ssize_t transfer(fid_ep* handle, const fi_msg_rma* message, std::uint64_t flags) {
  Post post{handle};
  iovec local = only_buffer(message);
  if (is_write) {
    local = post.source(message->desc, local, FI_WRITE, flags, FI_DELIVERY_COMPLETE);
  } else {
    post.use(message->desc, local.iov_base, local.iov_len, FI_READ);
  }
  const fi_rma_iov remote = only_target(message->rma_iov, message->rma_iov_count);
  if (is_card()) {
    require(remote.len == local.iov_len, "an operation's two buffers differ in length");
    return post.order(
        message->context, message->addr,
        {is_write ? Kind::write : Kind::read, span_of(local), remote.addr, remote.key});
  }
  return post.submit(message->context, [=, to = message->addr](fid_ep* inner, void* own) {
    const fi_msg_rma forwarded{&local, nullptr, 1, to, &remote, 1, own, 0};
    return is_write ? fi_writemsg(inner, &forwarded, inner_flags)
                    : fi_readmsg(inner, &forwarded, FI_COMPLETION);
  });
}

std::size_t element_size(Endpoint& endpoint, const fi_msg_atomic& message) {
  fi_atomic_attr attributes{};
  const std::uint64_t form = message.op == FI_CSWAP ? FI_COMPARE_ATOMIC : FI_FETCH_ATOMIC;
  require(fi_query_atomic(&endpoint.domain, message.datatype, message.op, &attributes, form) == 0,
          "an atomic is one that the provider lacks");
  require(message.msg_iov->count <= attributes.count, "an atomic has too many elements");
  return attributes.size;
}

/// All three forms: `compares` and `results` are null where the form has none.
ssize_t any_atomic(fid_ep* handle, const fi_msg_atomic* message, const fi_ioc* compares,
                   void** compare_descriptor, std::size_t /*compare_count*/, fi_ioc* results,
                   void** result_descriptor, std::size_t /*result_count*/, std::uint64_t flags) {
  Post post{handle};
  fi_ioc source = only_buffer(message);
  const std::size_t size = source.count * element_size(object_of<Endpoint>(handle), *message);
  const fi_ioc compare = compares != nullptr ? *compares : fi_ioc{};
  fi_ioc result = results != nullptr ? *results : fi_ioc{};
  if (results == nullptr) {
    source.addr =
        post.source(message->desc, {source.addr, size}, FI_WRITE, flags, FI_DELIVERY_COMPLETE)
            .iov_base;
  } else {
    post.use(result_descriptor, result.addr, size, FI_READ);
    if (message->op != FI_ATOMIC_READ) {
      post.use(message->desc, source.addr, size, FI_WRITE);
    }
  }
  if (compares != nullptr) {
    post.use(compare_descriptor, compare.addr, size, FI_WRITE);
  }
  const fi_rma_ioc remote = only_target(message->rma_iov, message->rma_iov_count);
  if (is_card()) {
    return post.order(message->context, message->addr,
                      {Kind::atomic, span_of({source.addr, size}), remote.addr, remote.key,
                       message->op, card::address_of(compare.addr), results != nullptr},
                      {result.addr, results != nullptr ? size : 0});
  }
  return post.submit(message->context, [=, given = *message](fid_ep* inner, void* own) mutable {
    const fi_msg_atomic forwarded{&source, nullptr,        1,        given.addr, &remote,
                                  1,       given.datatype, given.op, own,        0};
    if (compare.count > 0) {
      return fi_compare_atomicmsg(inner, &forwarded, &compare, nullptr, 1, &result, nullptr, 1,
                                  inner_flags);
    }
    return result.count > 0
               ? fi_fetch_atomicmsg(inner, &forwarded, &result, nullptr, 1, inner_flags)
               : fi_atomicmsg(inner, &forwarded, inner_flags);
  });
}

void fill_atomics(fi_ops_atomic& ops) {
  ops.compwritemsg = any_atomic;
  ops.readwritemsg = [](fid_ep* handle, const fi_msg_atomic* message, fi_ioc* results,
                        void** descriptor, std::size_t count, std::uint64_t flags) {
    return any_atomic(handle, message, nullptr, nullptr, 0, results, descriptor, count, flags);
  };
  ops.writemsg = [](fid_ep* handle, const fi_msg_atomic* message, std::uint64_t flags) {
    return any_atomic(handle, message, nullptr, nullptr, 0, nullptr, nullptr, 0, flags);
  };
}

ssize_t cancel(fid* handle, void* context) {
  auto& endpoint = object_of<Endpoint>(handle);
  const Turn turn{endpoint.domain};
  for (Work& work : endpoint.queue->works) {
    if (work.context == context && work.state == Work::State::held) {
      work.finish(FI_ECANCELED);
    } else if (work.context == context && work.state == Work::State::posted && !is_card()) {
      return fi_cancel(&endpoint.inner->fid, &work);
    }
  }
  return 0;
}

int bind(fid* handle, fid* other, std::uint64_t flags) {
  auto& endpoint = object_of<Endpoint>(handle);
  require(!endpoint.enabled, "something is bound to an endpoint that is enabled already");
  if (other->fclass == FI_CLASS_CQ) {
    endpoint.queue = &object_of<Queue>(other);
    endpoint.depend_on(*endpoint.queue);
    if (is_card()) {
      const int result = variant.open_card(endpoint.queue->events.get(), endpoint.card);
      endpoint.queue->card = endpoint.card.get();
      return result;
    }
    return fi_ep_bind(endpoint.inner.get(), &endpoint.queue->inner->fid, flags);
  }
  auto& addresses = object_of<Addresses>(other);
  endpoint.depend_on(addresses);
  endpoint.addresses = &addresses;
  return is_card() ? 0 : fi_ep_bind(endpoint.inner.get(), &addresses.inner->fid, flags);
}

int enable(fid* handle, int command, void* /*argument*/) {
  auto& endpoint = object_of<Endpoint>(handle);
  if (command != FI_ENABLE) {
    return -FI_ENOSYS;
  }
  const int result = is_card() ? 0 : fi_enable(endpoint.inner.get());
  endpoint.enabled |= result == 0;
  return result;
}

int get_name(fid* handle, void* name, std::size_t* size) {
  const auto& endpoint = object_of<Endpoint>(handle);
  if (!is_card()) {
    return fi_getname(&endpoint.inner->fid, name, size);
  }
  if (std::exchange(*size, sizeof(card::Name)) < sizeof(card::Name)) {
    return -FI_ETOOSMALL;
  }
  *static_cast<card::Name*>(name) = endpoint.card->name();
  return 0;
}

int close_endpoint(fid* handle) {
  const auto& endpoint = object_of<Endpoint>(handle);
  if (endpoint.card) {
    endpoint.queue->card = nullptr;
    endpoint.queue->failed = nullptr;
    // The card may read their copies until it is closed.
    const std::list<Work> dropped = std::exchange(endpoint.queue->works, {});
    return close_object<Endpoint>(handle);
  }
  return close_object<Endpoint>(handle);
}

} // namespace

int open_endpoint(fid_domain* handle, fi_info* /*info*/, fid_ep** out, void* context) {
  auto& domain = object_of<Domain>(handle);
  auto* const endpoint = new Endpoint{domain};
  endpoint->fid = {FI_CLASS_EP, context, table<fi_ops>([](fi_ops& ops) {
                     ops.close = close_endpoint;
                     ops.bind = bind;
                     ops.control = enable;
                   })};
  endpoint->ops = table<fi_ops_ep>([](fi_ops_ep& ops) { ops.cancel = cancel; });
  endpoint->cm = table<fi_ops_cm>([](fi_ops_cm& ops) { ops.getname = get_name; });
  endpoint->msg = table<fi_ops_msg>([](fi_ops_msg& ops) {
    ops.recv = receive;
    ops.sendmsg = send;
  });
  endpoint->rma = table<fi_ops_rma>([](fi_ops_rma& ops) {
    ops.writemsg = transfer<true>;
    ops.readmsg = transfer<false>;
  });
  endpoint->atomic = table<fi_ops_atomic>([](fi_ops_atomic& ops) { fill_atomics(ops); });
  endpoint->depend_on(domain);
  if (!is_card()) {
    endpoint->inner = open_inner<fid_ep>("fi_endpoint", [&](fid_ep** inner) {
      return fi_endpoint(domain.inner.get(), domain.info.get(), inner, nullptr);
    });
  }
  *out = endpoint;
  return 0;
}

} // namespace strict
