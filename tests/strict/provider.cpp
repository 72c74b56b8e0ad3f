// What the strict provider offers, and its fabric, domain and address vector.

#include "objects.hpp"

#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace strict {

unsigned seed() {
  static const unsigned chosen = [] {
    const char* const given = std::getenv("STRICT_SEED");
    return given != nullptr ? static_cast<unsigned>(std::stoul(given)) : std::random_device{}();
  }();
  return chosen;
}

bool is_patient() {
  static const bool chosen = is_card() && std::getenv("CARD_PATIENT") != nullptr;
  return chosen;
}

void breach(const std::string& what) {
  (void)std::fprintf(stderr, "strict provider: %s (STRICT_SEED=%u)\n", what.c_str(), seed());
  std::_Exit(EXIT_FAILURE);
}

void expect_success(ssize_t result, const char* call) {
  if (result < 0) {
    breach(std::string{call} + " failed underneath: " + fi_strerror(static_cast<int>(-result)));
  }
}

Node::~Node() {
  for (Node* const other : needs_) {
    --other->users_;
  }
}

void Node::depend_on(Node& other) {
  ++other.users_;
  needs_.push_back(&other);
}

void Node::require_unused() const {
  if (users_ != 0) {
    breach(std::string{"EBUSY: the "} + kind_ + " is closed before what depends on it");
  }
}

namespace {

using Info = decltype(Domain::info);

constexpr int demands = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED;
constexpr int verbs_demands = demands | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
constexpr std::uint64_t kinds = FI_MSG | FI_RMA | FI_ATOMIC;

/// A list, with an entry or more for each interface.
Info inner_offers(std::uint64_t caps, int mr_mode) {
  const Info hints{fi_allocinfo(), fi_freeinfo};
  hints->caps = caps & kinds;
  hints->addr_format = FI_SOCKADDR_IN;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = mr_mode == verbs_demands ? 1 : 0; // FI_MR_BASIC
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
  fi_info* first = nullptr;
  const int result = fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &first);
  return {result == 0 ? first : nullptr, fi_freeinfo};
}

fi_info* as_strict(const fi_info& inner, int mr_mode) {
  fi_info* const info = fi_dupinfo(&inner);
  std::free(std::exchange(info->fabric_attr->prov_name, nullptr));
  info->mode = info->tx_attr->mode = info->rx_attr->mode = FI_CONTEXT2;
  info->domain_attr->mr_mode = mr_mode;
  info->domain_attr->mr_key_size = sizeof(std::uint32_t);
  info->ep_attr->max_msg_size = max_message;
  info->tx_attr->size = transmit_depth;
  info->rx_attr->size = receive_depth;
  info->tx_attr->inject_size = 0;
  info->tx_attr->msg_order = info->rx_attr->msg_order = 0;
  if (is_card()) {
    info->domain_attr->data_progress = info->domain_attr->control_progress = FI_PROGRESS_AUTO;
  }
  return info;
}

/// Offers offsets with the caller's keys first, then virtual addresses with keys of its own.
int get_info(std::uint32_t /*version*/, const char* /*node*/, const char* /*service*/,
             std::uint64_t /*flags*/, const fi_info* hints, fi_info** out) {
  *out = nullptr;
  if (hints == nullptr || hints->ep_attr->type != FI_EP_RDM || (hints->mode & FI_CONTEXT2) == 0 ||
      (hints->caps & ~kinds) != 0 || ((hints->caps & FI_ATOMIC) != 0 && !variant.has_atomics())) {
    return -FI_ENODATA;
  }
  fi_info** last = out;
  for (const int mr_mode : {demands, verbs_demands}) {
    if ((hints->domain_attr->mr_mode & mr_mode) == mr_mode) {
      const Info offers = inner_offers(hints->caps, mr_mode);
      for (const fi_info* inner = offers.get(); inner != nullptr; inner = inner->next) {
        *last = as_strict(*inner, mr_mode);
        last = &(*last)->next;
      }
    }
  }
  return *out != nullptr ? 0 : -FI_ENODATA;
}

int insert_addresses(fid_av* handle, const void* names, std::size_t count, fi_addr_t* out,
                     std::uint64_t flags, void* context) {
  auto& addresses = object_of<Addresses>(handle);
  const Turn turn{addresses.domain};
  if (is_card()) {
    for (std::size_t i = 0; i < count; ++i) {
      out[i] = addresses.cards.size();
      addresses.cards.push_back(static_cast<const card::Name*>(names)[i]);
    }
    return static_cast<int>(count);
  }
  return fi_av_insert(addresses.inner.get(), names, count, out, flags, context);
}

int open_addresses(fid_domain* handle, fi_av_attr* attributes, fid_av** out, void* context) {
  auto& domain = object_of<Domain>(handle);
  auto* const addresses = new Addresses{domain};
  addresses->fid = {FI_CLASS_AV, context, closing<Addresses>()};
  addresses->ops = table<fi_ops_av>([](fi_ops_av& ops) { ops.insert = insert_addresses; });
  addresses->depend_on(domain);
  addresses->inner = open_inner<fid_av>("fi_av_open", [&](fid_av** inner) {
    return fi_av_open(domain.inner.get(), attributes, inner, nullptr);
  });
  *out = addresses;
  return 0;
}

bool card_has(fi_datatype type, fi_op op) {
  constexpr std::array types{FI_INT32, FI_UINT32, FI_INT64, FI_UINT64};
  constexpr std::array ops{FI_SUM,         FI_BAND,         FI_BOR,  FI_BXOR,
                           FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_CSWAP};
  return variant.has_atomics() && std::ranges::count(types, type) > 0 &&
         std::ranges::count(ops, op) > 0;
}

int query_atomic(fid_domain* handle, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) {
  if (is_card() && !card_has(type, op)) {
    return -FI_EOPNOTSUPP;
  }
  const int result =
      fi_query_atomic(object_of<Domain>(handle).inner.get(), type, op, attributes, flags);
  attributes->count = std::min(attributes->count, is_card() ? 1 : max_atomic_count);
  return result;
}

struct Fabric : fid_fabric, Node {
  using Handle = fid_fabric;
  Fabric() : fid_fabric{}, Node{"fabric"} {}
};

Info inner_info(const fi_info& info) {
  const Info offers = inner_offers(info.caps, info.domain_attr->mr_mode);
  for (const fi_info* inner = offers.get(); inner != nullptr; inner = inner->next) {
    if (std::strcmp(inner->domain_attr->name, info.domain_attr->name) == 0) {
      return {fi_dupinfo(inner), fi_freeinfo};
    }
  }
  breach("fi_domain is given an fi_info that was not offered");
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** out, void* context) {
  auto* const domain = new Domain;
  domain->fid = {FI_CLASS_DOMAIN, context, closing<Domain>()};
  domain->ops = table<fi_ops_domain>([](fi_ops_domain& ops) {
    ops.av_open = open_addresses;
    ops.cq_open = open_queue;
    ops.endpoint = open_endpoint;
    ops.query_atomic = query_atomic;
  });
  domain->mr = table<fi_ops_mr>([](fi_ops_mr& ops) { ops.reg = open_region; });
  domain->depend_on(object_of<Fabric>(fabric));
  domain->chooses_keys = info->domain_attr->mr_mode == verbs_demands;
  domain->info = inner_info(*info);
  domain->inner_fabric = open_inner<fid_fabric>("fi_fabric", [&](fid_fabric** inner) {
    return fi_fabric(domain->info->fabric_attr, inner, nullptr);
  });
  domain->inner = open_inner<fid_domain>("fi_domain", [&](fid_domain** inner) {
    return fi_domain(domain->inner_fabric.get(), domain->info.get(), inner, nullptr);
  });
  *out = domain;
  return 0;
}

int open_fabric(fi_fabric_attr* /*attributes*/, fid_fabric** out, void* context) {
  auto* const fabric = new Fabric;
  fabric->fid = {FI_CLASS_FABRIC, context, closing<Fabric>()};
  fabric->ops = table<fi_ops_fabric>([](fi_ops_fabric& ops) {
    ops.domain = open_domain;
    ops.trywait = try_wait;
  });
  *out = fabric;
  return 0;
}

} // namespace
} // namespace strict

/// libfabric calls this in every library named *-fi.so on FI_PROVIDER_PATH.
extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  static fi_provider provider{FI_VERSION(1, 0), fi_version(),        {},     strict::variant.name,
                              strict::get_info, strict::open_fabric, nullptr};
  return &provider;
}
