#pragma once

// The provider "card", as a program that uses libfabric by itself would drive it.

#include <poll.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

namespace farside::test {

using Word = std::uint64_t;
using Name = std::array<char, 16>;
using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

inline constexpr std::uint64_t delivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;
inline constexpr std::uint64_t open_key = 1;
inline constexpr std::uint64_t read_only_key = 2;

inline Info find_card(std::uint64_t caps) {
  const Info hints{fi_allocinfo(), fi_freeinfo};
  hints->caps = caps;
  hints->mode = FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED;
  hints->fabric_attr->prov_name = strdup("card");
  fi_info* first = nullptr;
  return {fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &first) == 0 ? first
                                                                                      : nullptr,
          fi_freeinfo};
}

inline void must(ssize_t result) {
  if (result < 0) {
    throw std::runtime_error{fi_strerror(static_cast<int>(-result))};
  }
}

/// What a target exposes. It is shared, so that the test can look at it and act as the CPU there.
struct Exposed {
  std::array<Word, 8> words{};
  Name name{};
};

struct Place {
  fi_addr_t address;
  std::uint64_t offset = 0;
  std::uint64_t key = open_key;
};

/// An endpoint. Each post has a slot of its own for its operands.
class Station {
public:
  struct Slot {
    fi_context2 context{};
    Word value = 0;
    Word expected = 0;
    Word result = 0;
  };

  explicit Station(Exposed& exposed) {
    fi_av_attr av_attributes{};
    fi_cq_attr cq_attributes{};
    cq_attributes.format = FI_CQ_FORMAT_MSG;
    cq_attributes.wait_obj = FI_WAIT_FD;
    must(fi_fabric(info_->fabric_attr, &fabric_, nullptr));
    must(fi_domain(fabric_, info_.get(), &domain, nullptr));
    must(fi_av_open(domain, &av_attributes, &av_, nullptr));
    must(fi_cq_open(domain, &cq_attributes, &cq, nullptr));
    must(fi_endpoint(domain, info_.get(), &ep, nullptr));
    must(fi_ep_bind(ep, &av_->fid, 0));
    must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    must(fi_enable(ep));
    descriptor = fi_mr_desc(
        add_region(slots.data(), sizeof slots, FI_READ | FI_WRITE | FI_SEND | FI_RECV, 0));
    add_region(&exposed.words, sizeof exposed.words, FI_REMOTE_READ, read_only_key);
    add_region(&exposed.words, sizeof exposed.words, FI_REMOTE_READ | FI_REMOTE_WRITE, open_key);
    std::size_t size = exposed.name.size();
    must(fi_getname(&ep->fid, exposed.name.data(), &size));
  }
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  ~Station() {
    while (!regions_.empty()) {
      close_last_region();
    }
    for (fid* const object : {&ep->fid, &cq->fid, &av_->fid, &domain->fid, &fabric_->fid}) {
      fi_close(object);
    }
  }

  void close_last_region() {
    fi_close(&regions_.back()->fid);
    regions_.pop_back();
  }
  fi_addr_t address_of(const Exposed& other) {
    fi_addr_t address = 0;
    must(fi_av_insert(av_, other.name.data(), 1, &address, 0, nullptr));
    return address;
  }

  Slot& write(Place to, Word value) { return transfer(fi_writemsg, to, next(value), &Slot::value); }
  Slot& read(Place from) { return transfer(fi_readmsg, from, next(0), &Slot::result); }
  Slot& atomic(Place at, fi_op op, Word value, Word expected = 0, fi_datatype type = FI_UINT64) {
    Slot& slot = next(value);
    slot.expected = expected;
    const fi_ioc source{&slot.value, 1};
    const fi_ioc compare{&slot.expected, 1};
    fi_ioc result{&slot.result, 1};
    const fi_rma_ioc remote{at.offset, 1, at.key};
    void** const own = &descriptor;
    const fi_msg_atomic message{&source, own, 1, at.address, &remote, 1, type, op, &slot, 0};
    return post(slot, [&] {
      return op == FI_CSWAP
                 ? fi_compare_atomicmsg(ep, &message, &compare, own, 1, &result, own, 1, delivered)
                 : fi_fetch_atomicmsg(ep, &message, &result, own, 1, delivered);
    });
  }
  Slot& send(fi_addr_t to, Word value) {
    Slot& slot = next(value);
    const iovec local{&slot.value, sizeof(Word)};
    const fi_msg message{&local, &descriptor, 1, to, &slot, 0};
    return post(slot, [&] { return fi_sendmsg(ep, &message, FI_TRANSMIT_COMPLETE); });
  }
  Slot& receive() {
    Slot& slot = next(0);
    return post(slot, [&] {
      return fi_recv(ep, &slot.result, sizeof(Word), descriptor, FI_ADDR_UNSPEC, &slot);
    });
  }

  /// Reads `count` completions, asleep on the wait descriptor. Returns the last error, or 0.
  int complete(int count = 1) {
    int error = 0;
    while (count > 0) {
      fi_cq_err_entry entry{};
      const ssize_t result = fi_cq_read(cq, &entry, 1);
      if (result == -FI_EAVAIL) {
        must(fi_cq_readerr(cq, &entry, 0));
        error = entry.err;
      }
      if (result != -FI_EAGAIN) {
        --count;
      } else if (!wakes_within(20000)) {
        throw std::runtime_error{"no completion came"};
      }
    }
    return error;
  }
  Word result_of(const Slot& slot) {
    must(-complete());
    return slot.result;
  }
  bool wakes_within(int milliseconds) {
    fid* queue = &cq->fid;
    pollfd wait{-1, POLLIN, 0};
    must(fi_control(queue, FI_GETWAIT, &wait.fd));
    return fi_trywait(fabric_, &queue, 1) != FI_SUCCESS || poll(&wait, 1, milliseconds) == 1;
  }

  fid_domain* domain = nullptr;
  fid_cq* cq = nullptr;
  fid_ep* ep = nullptr;
  std::array<Slot, 32> slots;
  void* descriptor = nullptr;

private:
  fid_mr* add_region(void* start, std::size_t size, std::uint64_t access, std::uint64_t key) {
    fid_mr* region = nullptr;
    must(fi_mr_reg(domain, start, size, access, 0, key, 0, &region, nullptr));
    must(fi_mr_bind(region, &ep->fid, 0));
    must(fi_mr_enable(region));
    return regions_.emplace_back(region);
  }
  Slot& next(Word value) { return slots[posts_++ % slots.size()] = {.value = value}; }
  template <class Call> static Slot& post(Slot& slot, Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) {
    }
    must(result);
    return slot;
  }
  Slot& transfer(decltype(fi_writemsg) call, Place at, Slot& slot, Word Slot::*buffer) {
    const iovec local{&(slot.*buffer), sizeof(Word)};
    const fi_rma_iov remote{at.offset, sizeof(Word), at.key};
    const fi_msg_rma message{&local, &descriptor, 1, at.address, &remote, 1, &slot, 0};
    return post(slot, [&] { return call(ep, &message, delivered); });
  }

  Info info_ = find_card(FI_MSG | FI_RMA | FI_ATOMIC);
  fid_fabric* fabric_ = nullptr;
  fid_av* av_ = nullptr;
  std::vector<fid_mr*> regions_;
  std::size_t posts_ = 0;
};

} // namespace farside::test
