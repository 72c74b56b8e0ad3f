#include "transport/ofi/selection.hpp"

#include "transport/ofi/cache_monitor.hpp"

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

std::string problem_of(const Provider& provider, const NetworkConfig& config) {
  const std::string& wanted = config.settings.interface;
  const Device device = provider.description();
  if (!wanted.empty() && !device.has_name(wanted) &&
      !(provider.is_hardware() && device.shares_card_with(wanted, config.nics))) {
    return text("FARSIDE_INTERFACE is ", wanted);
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

/// `forms` are all of one provider.
const Provider& best_device(std::vector<const Provider*> forms, const NetworkConfig& config) {
  const std::string& wanted = config.settings.interface;
  const auto cost = [&](const Provider* form) {
    return std::tuple{!wanted.empty() && !form->description().has_name(wanted),
                      form->software_rank(), form->interface() == "lo",
                      form->info().addr_format == FI_SOCKADDR_IN6};
  };
  const auto least = cost(std::ranges::min(forms, {}, cost));
  std::erase_if(forms, [&](const Provider* form) { return cost(form) != least; });
  std::vector<Device> devices;
  std::ranges::transform(forms, std::back_inserter(devices), &Provider::description);
  return *forms[nearest_device(devices, config)];
}

/// Of those that `name` covers. Hardware keeps libfabric's order, whatever the distance, so that
/// all ranks come to the same provider.
std::vector<Provider> best_first(const std::string& name, const NetworkConfig& config) {
  std::vector<Provider> found = offers(name, config.settings);
  std::erase_if(found, [&](const Provider& p) { return !problem_of(p, config).empty(); });
  std::vector<Provider> sorted;
  while (!found.empty()) {
    std::vector<const Provider*> forms;
    for (const Provider& form : found) {
      if (form.name() == found.front().name()) {
        forms.push_back(&form);
      }
    }
    sorted.emplace_back(best_device(std::move(forms), config).info());
    std::erase_if(found, [&](const Provider& p) { return p.name() == sorted.back().name(); });
  }
  std::ranges::stable_sort(sorted, {}, [&](const Provider& provider) {
    return std::pair{provider.name() != name, provider.software_rank()};
  });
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

/// efa has a registration cache only for a program that does not offer to register for itself, and
/// without a monitor it then refuses to start.
void prefer_its_cache(Provider& provider) {
  if (provider.is("efa") && user_chooses_monitor()) {
    ask_again(provider, [](Query& query) { query.mr_mode &= ~FI_MR_LOCAL; });
  }
}

void prefer_scalable(Provider& provider) {
  const fi_domain_attr& limits = *provider.info().domain_attr;
  const auto scalable = [](Query& query) {
    query.caps |= FI_NAMED_RX_CTX;
    query.threading = FI_THREAD_SAFE;
  };
  // These take one of the card's few contexts for each of the endpoint's, all as it opens.
  const bool is_costly = provider.is("psm2") || provider.is("psm3");
  if (!is_costly && limits.max_ep_tx_ctx >= 2 && limits.max_ep_rx_ctx >= 2 &&
      !provider.binds_regions() && ask_again(provider, scalable)) {
    provider.use_scalable_endpoints();
  }
}

[[noreturn]] void fail_for_none(const NetworkConfig& config) {
  const Settings& settings = config.settings;
  std::string present;
  for (const ProviderInfo& provider : list_providers(config)) {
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
      prefer_its_cache(provider);
      if (config.settings.ofi_scalable_endpoints) {
        prefer_scalable(provider);
      }
      chosen.push_back(std::move(provider));
    }
  }
  if (chosen.empty()) {
    fail_for_none(config);
  }
  return chosen;
}

std::vector<ProviderInfo> list_providers(const NetworkConfig& config) {
  const std::vector<Provider> fitting = offers("", config.settings);
  std::vector<ProviderInfo> list;
  for (const Provider& provider : ask({})) {
    const ProviderInfo entry{provider.name(), provider.device(), problem_of(provider, config)};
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
