// The completion queue, where work is refused, held back and shuffled, and FI_CONTEXT2.

#include "objects.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace strict {
namespace {

/// What the provider keeps in the caller's fi_context2.
fi_context2 stamp_of(Work& work) {
  fi_context2 stamp{};
  std::fill(std::begin(stamp.internal), std::end(stamp.internal), &work);
  return stamp;
}

void* hand_back(Work& work) {
  const fi_context2 stamp = stamp_of(work);
  require(std::memcmp(work.context, &stamp, sizeof stamp) == 0,
          "a context was changed while it belonged to the provider");
  work.pages.clear();
  if (work.when_read) {
    work.when_read();
  }
  return std::exchange(work.context, nullptr);
}

bool is_due(const Work& work) {
  return work.context != nullptr && (work.state == Work::State::finished || work.completes_early);
}

/// Lets some of the work that is held go, so that later posts overtake earlier ones.
void release_some(Queue& queue) {
  for (Work& work : queue.works) {
    for (const auto& pages : work.pages) {
      require(!pages->closed, "a region was closed while an operation went on using it");
    }
    if (!is_card() && work.state == Work::State::held && (work.is_receive || queue.one_in(2))) {
      if (const ssize_t result = work.post(work); result == 0) {
        work.state = Work::State::posted;
      } else if (result != -FI_EAGAIN) {
        work.finish(static_cast<int>(-result));
      }
    }
  }
}

void collect(Queue& queue) {
  if (queue.card != nullptr) {
    queue.card->collect(queue.works);
  }
  while (queue.inner) {
    fi_cq_err_entry entry{};
    const ssize_t result = fi_cq_read(queue.inner.get(), &entry, 1);
    if (result == -FI_EAGAIN) {
      return;
    }
    expect_success(result == -FI_EAVAIL ? fi_cq_readerr(queue.inner.get(), &entry, 0) : result,
                   "fi_cq_read");
    if (auto* const work = static_cast<Work*>(entry.op_context)) {
      work->length = entry.len;
      work->finish(entry.err);
    }
  }
}

ssize_t read(fid_cq* handle, void* buffer, std::size_t room) {
  auto& queue = object_of<Queue>(handle);
  const Turn turn{queue.domain};
  if (queue.failed != nullptr) {
    return -FI_EAVAIL;
  }
  queue.works.remove_if([](const Work& work) {
    return work.state == Work::State::finished && work.context == nullptr;
  });
  release_some(queue);
  collect(queue);

  auto* const entries = static_cast<fi_cq_msg_entry*>(buffer);
  std::size_t count = 0;
  for (Work& work : queue.works) {
    if (!is_due(work) || count == room || queue.one_in(3)) {
      continue;
    }
    if (work.error != 0) {
      queue.failed = &work;
    } else {
      entries[count++] = {hand_back(work), work.is_receive ? FI_RECV : 0, work.length};
    }
  }
  std::shuffle(entries, entries + count, queue.random);
  if (count > 0) {
    return static_cast<ssize_t>(count);
  }
  return queue.failed != nullptr ? -FI_EAVAIL : -FI_EAGAIN;
}

ssize_t read_error(fid_cq* handle, fi_cq_err_entry* entry, std::uint64_t /*flags*/) {
  auto& queue = object_of<Queue>(handle);
  const Turn turn{queue.domain};
  Work* const work = std::exchange(queue.failed, nullptr);
  if (work == nullptr) {
    return -FI_EAGAIN;
  }
  entry->op_context = hand_back(*work);
  entry->err = work->error;
  return 1;
}

int control(fid* handle, int command, void* argument) {
  const auto& queue = object_of<Queue>(handle);
  if (command != FI_GETWAIT || !queue.events) {
    return -FI_ENOSYS;
  }
  *static_cast<int*>(argument) = queue.events.get();
  return 0;
}

} // namespace

int try_wait(fid_fabric* /*fabric*/, fid** queues, int count) {
  for (fid* const handle : std::span{queues, static_cast<std::size_t>(count)}) {
    auto& queue = object_of<Queue>(handle);
    const Turn turn{queue.domain};
    require(is_card(), "fi_trywait is given a queue that has no wait object");
    collect(queue);
    if (std::ranges::any_of(queue.works, is_due)) {
      return -FI_EAGAIN;
    }
  }
  return FI_SUCCESS;
}

Queue::Queue(Domain& owner) : fid_cq{}, Node{"completion queue"}, domain{owner}, random{seed()} {}

ssize_t Queue::accept(Work work, void* context) {
  require(context != nullptr, "a post has no context");
  std::size_t of_its_kind = 0;
  for (const Work& other : works) {
    require(other.context != context, "a context is posted again before its completion");
    of_its_kind += other.is_receive == work.is_receive && other.context != nullptr ? 1 : 0;
  }
  if (of_its_kind >= (work.is_receive ? receive_depth : transmit_depth) || one_in(8)) {
    return -FI_EAGAIN;
  }
  Work& taken = works.emplace_back(std::move(work));
  if (is_card() && !taken.is_receive) {
    if (const ssize_t result = taken.post(taken); result != 0) {
      works.pop_back();
      return result;
    }
  }
  taken.context = static_cast<fi_context2*>(context);
  *taken.context = stamp_of(taken);
  return 0;
}

int open_queue(fid_domain* handle, fi_cq_attr* attributes, fid_cq** out, void* context) {
  const bool can_wait = is_card() && attributes->wait_obj == FI_WAIT_FD;
  if (attributes->format != FI_CQ_FORMAT_MSG ||
      (attributes->wait_obj != FI_WAIT_NONE && !can_wait)) {
    return -FI_ENOSYS;
  }
  farside::Descriptor events{is_card() ? epoll_create1(EPOLL_CLOEXEC) : -1};
  if (is_card() && !events) {
    return -errno;
  }
  auto& domain = object_of<Domain>(handle);
  auto* const queue = new Queue{domain};
  queue->fid = {FI_CLASS_CQ, context, table<fi_ops>([](fi_ops& ops) {
                  ops.close = close_object<Queue>;
                  ops.control = control;
                })};
  queue->ops = table<fi_ops_cq>([](fi_ops_cq& ops) {
    ops.read = read;
    ops.readerr = read_error;
  });
  queue->depend_on(domain);
  queue->events = std::move(events);
  if (!is_card()) {
    queue->inner = open_inner<fid_cq>("fi_cq_open", [&](fid_cq** inner) {
      return fi_cq_open(domain.inner.get(), attributes, inner, nullptr);
    });
  }
  *out = queue;
  return 0;
}

} // namespace strict
