#include "transport/ofi/selection.hpp"

#include "transport/ofi/families.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <tuple>
#include <utility>

namespace farside::transport::ofi {
namespace {

/// 1.9 has all that this back end uses, but efa leaves the RDMA of its older cards off for a
/// program that asks for less than 1.18. That version changed no structure that is used here.
std::uint32_t api_version() {
  constexpr std::uint32_t with_efa_rdma = FI_VERSION(1, 18);
  return fi_version() >= with_efa_rdma ? with_efa_rdma : FI_VERSION(1, 9);
}

/// Every demand on registration that this back end can meet.
constexpr int any_mr_mode =
    FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

struct Query {
  std::string provider; ///< empty for all
  std::uint64_t caps = FI_MSG;
  int mr_mode = any_mr_mode;
  /// Each channel has a domain to itself, unless channels share a scalable endpoint.
  fi_threading threading = FI_THREAD_DOMAIN;
  /// farside has a thread of its own, and those of the providers over sockets are slow.
  fi_progress progress = FI_PROGRESS_MANUAL;
};

std::vector<Provider> ask(const Query& query) {
  const Info hints = copy_of(nullptr);
  hints->caps = query.caps;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = (query.caps & FI_RMA) != 0 ? FI_DELIVERY_COMPLETE : 0;
  hints->domain_attr->mr_mode = query.mr_mode;
  hints->domain_attr->threading = query.threading;
  hints->domain_attr->data_progress = query.progress;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  if (!query.provider.empty()) {
    hints->fabric_attr->prov_name = strdup(query.provider.c_str());
  }
  fi_info* first = nullptr;
  const int result = fi_getinfo(api_version(), nullptr, nullptr, 0, hints.get(), &first);
  if (result == -FI_ENODATA) {
    return {};
  }
  check(result, "fi_getinfo");
  const Info owner{first};
  std::vector<Provider> found;
  for (const fi_info* info = first; info != nullptr; info = info->next) {
    found.emplace_back(*info);
    // Some providers report more than they were asked for.
    found.back().info().caps &= query.caps | ~(FI_RMA | FI_ATOMIC);
  }
  return found;
}

/// What fits the mode and the addressing, with the most capable form of each provider first.
std::vector<Provider> offers(const std::string& name, const Settings& settings) {
  std::vector<std::uint64_t> levels;
  if (settings.ofi_mode != OfiMode::two_sided) {
    levels = {FI_MSG | FI_RMA | FI_ATOMIC, FI_MSG | FI_RMA};
  }
  if (settings.ofi_mode != OfiMode::one_sided) {
    levels.push_back(FI_MSG);
  }
  std::vector<Provider> found;
  for (const std::uint64_t caps : levels) {
    const bool force_virtual =
        settings.ofi_addressing == OfiAddressing::virtual_address && (caps & FI_RMA) != 0;
    for (Provider& provider : ask({name, caps})) {
      if (!force_virtual || provider.virtual_addresses()) {
        found.push_back(std::move(provider));
      }
    }
    if (force_virtual) {
      for (Provider& provider : ask({name, caps, Provider::basic})) {
        found.push_back(std::move(provider));
      }
    }
  }
  return found;
}

std::string problem_of(const Provider& provider, const Settings& settings) {
  if (!settings.interface.empty() && !provider.is_on(settings.interface)) {
    return text("FARSIDE_INTERFACE is ", settings.interface);
  }
  return provider.problem();
}

/// Names in lower case; one empty name, which stands for all, if the list has none.
std::vector<std::string> split_names(const std::string& list) {
  std::vector<std::string> names{""};
  for (const char letter : list) {
    if (letter == ',') {
      names.emplace_back();
    } else if (std::isspace(static_cast<unsigned char>(letter)) == 0) {
      names.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  std::erase(names, "");
  names.resize(std::max<std::size_t>(names.size(), 1));
  return names;
}

/// Of those that `name` covers. Ties keep libfabric's order, which ranks the hardware.
std::vector<Provider> best_first(const std::string& name, const NetworkConfig& config) {
  std::vector<Provider> found = offers(name, config.settings);
  std::erase_if(found, [&](const Provider& p) { return !problem_of(p, config.settings).empty(); });
  const auto cost = [&](const Provider& provider) {
    const auto nearest = std::find_if(config.nics.begin(), config.nics.end(),
                                      [&](const std::string& nic) { return provider.is_on(nic); });
    // Hardware is ranked by kind before distance, so that all ranks come to the same provider.
    const auto same_kind = [&](const Provider& other) { return other.name() == provider.name(); };
    return std::tuple{provider.name() != name,
                      provider.software_rank(),
                      std::find_if(found.begin(), found.end(), same_kind) - found.begin(),
                      provider.interface() == "lo",
                      provider.info().addr_format == FI_SOCKADDR_IN6,
                      nearest - config.nics.begin()};
  };
  std::vector<Provider> sorted;
  while (!found.empty()) {
    const auto cheaper = [&](const Provider& a, const Provider& b) { return cost(a) < cost(b); };
    sorted.emplace_back(std::min_element(found.begin(), found.end(), cheaper)->info());
    std::erase_if(found, [&](const Provider& p) { return p.name() == sorted.back().name(); });
  }
  return sorted;
}

/// Replaces `provider` by its answer to the query that found it, after `change`. False if it has
/// none.
template <class Change> bool ask_again(Provider& provider, Change change) {
  const fi_info& info = provider.info();
  for (const int mr_mode : {any_mr_mode, Provider::basic}) {
    Query query{provider.name(), info.caps & (FI_MSG | FI_RMA | FI_ATOMIC), mr_mode};
    if (!known_offload(provider.name())) {
      query.progress = FI_PROGRESS_UNSPEC;
    }
    change(query);
    for (Provider& other : ask(query)) {
      if (other.name() == provider.name() && other.device() == provider.device() &&
          other.info().addr_format == info.addr_format &&
          other.virtual_addresses() == provider.virtual_addresses()) {
        provider = std::move(other);
        return true;
      }
    }
  }
  return false;
}

/// A provider that is asked for manual progress reports that, whatever its card does.
void learn_its_progress(Provider& provider) {
  ask_again(provider, [](Query& query) { query.progress = FI_PROGRESS_UNSPEC; });
}

void prefer_scalable(Provider& provider) {
  const fi_domain_attr& limits = *provider.info().domain_attr;
  const auto scalable = [](Query& query) {
    query.caps |= FI_NAMED_RX_CTX;
    query.threading = FI_THREAD_SAFE;
  };
  if (limits.max_ep_tx_ctx >= 2 && limits.max_ep_rx_ctx >= 2 && !provider.binds_regions() &&
      ask_again(provider, scalable)) {
    provider.use_scalable_endpoints();
  }
}

[[noreturn]] void fail_for_none(const Settings& settings) {
  std::string present;
  for (const ProviderInfo& provider : list_providers(settings)) {
    present += text(present.empty() ? "" : ", ", provider.name, " on ", provider.device,
                    provider.problem.empty() ? "" : text(" (", provider.problem, ")"));
  }
  fail(ErrorCode::transport, "libfabric has no usable provider",
       settings.ofi_provider.empty() ? ""
                                     : text(" for FARSIDE_OFI_PROVIDER=", settings.ofi_provider),
       settings.interface.empty() ? "" : text(" on FARSIDE_INTERFACE=", settings.interface),
       settings.ofi_mode == OfiMode::one_sided ? " with RMA" : "", "; it offers ",
       present.empty() ? "none at all, so check FI_PROVIDER and the network" : present);
}

} // namespace

std::vector<Provider> select_providers(const NetworkConfig& config) {
  std::vector<Provider> chosen;
  std::vector<std::string> names = split_names(config.settings.ofi_provider);
  std::vector<std::string> excluded;
  if (names.front().starts_with('^')) {
    names.front().erase(0, 1);
    excluded = std::exchange(names, {""});
  }
  for (const std::string& name : names) {
    for (Provider& provider : best_first(name, config)) {
      const auto names_it = [&](const std::string& part) {
        return text(";", provider.name(), ";").find(text(";", part, ";")) != std::string::npos;
      };
      if (std::any_of(excluded.begin(), excluded.end(), names_it)) {
        continue;
      }
      if (!known_offload(provider.name())) {
        learn_its_progress(provider);
      }
      if (config.settings.ofi_scalable_endpoints) {
        prefer_scalable(provider);
      }
      chosen.push_back(std::move(provider));
    }
  }
  if (chosen.empty()) {
    fail_for_none(config.settings);
  }
  return chosen;
}

std::vector<ProviderInfo> list_providers(const Settings& settings) {
  const std::vector<Provider> fitting = offers("", settings);
  std::vector<ProviderInfo> list;
  for (const Provider& provider : ask({})) {
    const ProviderInfo entry{provider.name(), provider.device(), problem_of(provider, settings)};
    const auto listed = [&](const ProviderInfo& other) {
      return other.name == entry.name && other.device == entry.device;
    };
    const auto fits = [&](const Provider& other) {
      return listed({other.name(), other.device(), ""});
    };
    if (std::none_of(list.begin(), list.end(), listed)) {
      list.push_back(entry);
      if (entry.problem.empty() && std::none_of(fitting.begin(), fitting.end(), fits)) {
        list.back().problem = "it lacks the RMA that FARSIDE_OFI_MODE=one_sided demands";
      }
    }
  }
  return list;
}

} // namespace farside::transport::ofi
