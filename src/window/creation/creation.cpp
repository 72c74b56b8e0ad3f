#include "window/creation/creation.hpp"

#include "core/align.hpp"
#include "memory/globals.hpp"
#include "window/creation/card_use.hpp"
#include "window/creation/node_plan.hpp"
#include "window/creation/terms.hpp"
#include "window/native/atomics.hpp"

#include <fcntl.h>

#include <bit>
#include <cstring>

namespace farside::detail {
namespace {

using transport::AtomicForm;
using transport::Via;

constexpr const char* task = "creating a window";
constexpr std::size_t max_alignment = std::size_t{1} << 30;
/// Of any host, so that all ranks have their global variables at the same offset.
constexpr std::size_t largest_page = std::size_t{64} << 10;
constexpr std::size_t max_signals = std::size_t{1} << 24;

std::uint64_t encode(const NicAtomics& nic) noexcept {
  return (nic.types.to_ullong() << op_count | nic.ops.to_ullong()) << 1 |
         (nic.compare_swap ? 1 : 0);
}

/// Makes the same three exchanges on every rank, whatever fails: two in the node, one in the team.
/// A large team needs a fourth if its sizes differ.
class Creation {
public:
  Creation(const std::shared_ptr<TeamState>& team, Flavor flavor, std::span<std::byte> memory,
           const WindowOptions& options)
      : team_{team}, roster_{team->roster()}, flavor_{flavor}, memory_{memory}, options_{options},
        within_node_{team->within_node(task)}, agreement_{task, roster_.rank} {}

  void run(const BuildWindow& build) {
    const std::uint64_t serial = team_->next_serial();
    agreement_.attempt(Step::arguments, [&] { check_arguments(); });
    agreement_.attempt(Step::size, [&] { settle_size(); });
    Wish mine = wish();
    const team::WindowFile spare = team_->spare().find(mine.shape());
    mine.spare = spare.window;
    const std::vector<Bytes> wishes =
        agreement_.exchange(within_node_, ByteWriter{}.value(mine).take());

    agreement_.attempt(name_of(Step::size), [&] { plan(wishes); });
    FileHandle handle;
    agreement_.attempt(Step::create_segment, [&] {
      if (roster_.leads() && !plan_->reuses_file()) {
        file_ = create_shared_file("farside-window", plan_->file_bytes());
        handle = handle_of(file_);
      }
    });
    const std::vector<Bytes> handles =
        agreement_.exchange(within_node_, ByteWriter{}.value(handle).take());

    Segments segments;
    agreement_.attempt(Step::map_segment, [&] {
      auto mapping = plan_->reuses_file() ? spare.mapping : map_new_file(handles.front());
      segments = plan_->lay_out({team_->id() + serial, mine.shape(), std::move(mapping)}, roster_,
                                memory_);
    });
    agreement_.attempt(Step::reserve_segment, [&] {
      if (plan_->reuses_file()) {
        plan_->clear_share(roster_, segments);
      } else {
        plan_->reserve_share(file_, roster_, segments);
      }
    });
    agreement_.attempt(Step::registration, [&] {
      segments.ordered = options_.ordered;
      segments.globals = std::move(globals_.pages);
      offer_ = make_offer(*segments.find(roster_.rank));
      segments.card.offload = offer_.offload;
      // Now, since a faster rank's accumulate may come before we have learnt what was agreed.
      if (roster_.leads() && choose_atomicity(offer_) == Atomicity::coherent) {
        for (const int rank : roster_.node_ranks) {
          segments.find(rank)->control->atomics.shared_with_card = true;
        }
      }
      window_ = &build(team_, std::move(segments));
      arrange_progress();
    });
    Terms terms{};
    Bytes keys;
    agreement_.attempt(Step::key_exchange, [&] {
      terms = {{memory_.size(), options_.unit},
               {options_.signals, options_.functions ? window_->dispatcher->table().digest() : 0,
                static_cast<std::uint32_t>(flavor_), options_.favors_lock_all},
               offer_};
      keys = pack_keys();
    });
    roster_.is_large() ? agree_in_summary(terms) : agree_in_full(terms, keys);
    if (plan_->reuses_file()) {
      team_->spare().forget(spare.window);
    }
  }

private:
  void check_arguments() {
    if (options_.precondition) {
      options_.precondition();
    }
    if (!std::has_single_bit(options_.alignment) || options_.alignment > max_alignment) {
      fail(ErrorCode::invalid_argument, "the alignment is ", options_.alignment,
           ", and must be a power of two up to ", max_alignment);
    }
    if (options_.unit == 0) {
      fail(ErrorCode::invalid_argument, "the displacement unit must be at least 1");
    }
    if (options_.signals > max_signals) {
      fail(ErrorCode::limit_exceeded, options_.signals, " signal slots exceed the limit of ",
           max_signals);
    }
    if (flavor_ == Flavor::created && memory_.data() == nullptr && !memory_.empty() &&
        !options_.absolute) {
      fail(ErrorCode::invalid_argument, "the base of ", memory_.size(), " bytes is a null pointer");
    }
    if (flavor_ == Flavor::shared && roster_.spans_nodes()) {
      fail(ErrorCode::invalid_argument,
           "a shared window needs a team on one node, and this one spans ", roster_.node_count(),
           ". Take one from split_by_node");
    }
    if (flavor_ != Flavor::allocated && (options_.on_demand || options_.globals)) {
      fail(ErrorCode::invalid_argument, options_.globals ? "globals" : "on_demand",
           " is an option of allocate alone");
    }
    if (options_.nic_atomics) {
      declare(*options_.nic_atomics);
    }
  }

  void declare(const DeclaredAtomics& declared) {
    for (const ElementType type : declared.types) {
      if (size_of(type) == 0) {
        fail(ErrorCode::invalid_argument, "nic_atomics has no element type ",
             static_cast<int>(type));
      }
      nic_.types.set(static_cast<std::size_t>(type));
    }
    for (const Op op : declared.ops) {
      if (static_cast<std::size_t>(op) >= op_count) {
        fail(ErrorCode::invalid_argument, "nic_atomics has no operation ", static_cast<int>(op));
      }
      nic_.ops.set(static_cast<std::size_t>(op));
    }
    nic_.compare_swap = declared.compare_swap;
  }

  void settle_size() {
    if (memory_.size() > max_segment_bytes) {
      fail(ErrorCode::out_of_memory, "a segment of ", memory_.size(),
           memory_.size() == SIZE_MAX ? " bytes or more" : " bytes",
           " overflows the address space");
    }
    if (options_.globals) {
      globals_ = globals_file();
      const std::size_t start = align_up(memory_.size(), largest_page);
      for (GlobalPages& pages : globals_.pages) {
        pages.offset += start;
      }
      memory_ = {memory_.data(), start + globals_.bytes};
    }
    if (flavor_ != Flavor::created && !is_on_demand()) {
      check_memory_available(memory_.size() - (is_pinned() ? 0 : globals_.bytes));
    }
  }

  [[nodiscard]] bool is_pinned() const noexcept {
    return roster_.spans_nodes() &&
           team_->engine().backend(Via::network)->traits().offload >= Offload::transfers;
  }
  [[nodiscard]] bool is_on_demand() const noexcept { return options_.on_demand && !is_pinned(); }

  [[nodiscard]] Wish wish() const {
    const auto place = flavor_ == Flavor::created && memory_.data() != nullptr &&
                               !memory_.empty() && memory_.size() <= max_segment_bytes
                           ? find_in_arena(memory_.data(), memory_.size())
                           : std::nullopt;
    return {memory_.size(),
            options_.alignment,
            options_.signals,
            place.value_or(ArenaPlace{globals_.handle}),
            place.has_value(),
            options_.contiguous,
            static_cast<std::uint32_t>(flavor_),
            0,
            globals_.bytes,
            is_on_demand()};
  }

  void plan(const std::vector<Bytes>& records) {
    std::vector<Wish> wishes;
    wishes.reserve(records.size());
    for (const Bytes& record : records) {
      wishes.push_back(ByteReader{record}.value<Wish>());
    }
    if (wishes.front().flavor != static_cast<std::uint32_t>(flavor_)) {
      fail(ErrorCode::invalid_argument, "it asks for another flavor of window than rank ",
           roster_.node_ranks.front());
    }
    unmapped_by_some_ = flavor_ == Flavor::created && !memory_.empty() &&
                        wishes[roster_.node_index].in_arena == 0 && wishes.size() > 1;
    plan_.emplace(flavor_, std::move(wishes));
    if (roster_.leads() && roster_.node_ranks.size() > 1) {
      check_memory_available(plan_->reserved_bytes());
    }
  }

  std::shared_ptr<const Mapping> map_new_file(ByteSpan leaders_record) {
    if (!file_) {
      file_ = open_handle(ByteReader{leaders_record}.value<FileHandle>(), O_RDWR);
    }
    return plan_->map(file_);
  }

  /// Somebody has to serve the ranks that cannot map this one's segment.
  void arrange_progress() {
    const std::vector<Segment>& nearby = window_->segments.nearby;
    if (roster_.spans_nodes() || unmapped_by_some_ || options_.functions ||
        std::any_of(nearby.begin(), nearby.end(),
                    [](const Segment& each) { return !each.mapped; })) {
      team_->engine().start_progress_thread();
      if (!team_->engine().has_progress_thread()) {
        window_->fast_paths.make_wary();
      }
    }
  }

  [[nodiscard]] CardOffer make_offer(const Segment& own) const {
    const bool is_registered = own.memory.empty() || own.memory.data() != nullptr;
    if (!roster_.spans_nodes() || !is_registered) {
      return {};
    }
    const transport::Backend& network = *team_->engine().backend(Via::network);
    CardOffer offer{
        .offload = network.traits().offload,
        .served = team_->engine().settings().progress_thread,
        .aligned =
            flavor_ != Flavor::dynamic &&
            (own.memory.empty() ||
             reinterpret_cast<std::uintptr_t>(own.memory.data()) % sizeof(std::uint64_t) == 0),
        .favors_single_atomics = options_.favors_single_atomics};
    if (offer.offload < Offload::atomics && !network.traits().atomics_if_declared) {
      return offer;
    }
    const std::scoped_lock lock{team_->engine().first_worker().lock};
    const auto has = [&](AtomicForm form, ElementType type, Op op) {
      return network.atomic_limit(card_kind(form, type, op)) != 0;
    };
    if (!has_all(has, {{ElementType::uint64}, {Op::sum, Op::replace}, true})) {
      offer.offload = Offload::transfers;
    }
    offer.swaps_words = has(AtomicForm::compare_swap, ElementType::uint32, Op::replace);
    offer.declared = options_.nic_atomics && has_all(has, *options_.nic_atomics) ? encode(nic_) : 0;
    return offer;
  }

  template <class Has> static bool has_all(Has has, const DeclaredAtomics& wanted) {
    for (const ElementType type : wanted.types) {
      if (wanted.compare_swap && !has(AtomicForm::compare_swap, type, Op::replace)) {
        return false;
      }
      for (const Op op : wanted.ops) {
        if (supports(type, op) && (!has(AtomicForm::fetch, type, op) ||
                                   (op != Op::no_op && !has(AtomicForm::update, type, op)))) {
          return false;
        }
      }
    }
    return true;
  }

  [[nodiscard]] Bytes pack_keys() const {
    const ExposedMemory& exposed = window_->exposed;
    ByteWriter out;
    out.bytes(exposed.key(Via::network)).bytes(exposed.control_key()).bytes(exposed.key(Via::shm));
    if (roster_.is_large() && out.size() > transport::wire::max_answer) {
      fail(ErrorCode::limit_exceeded, "its keys take ", out.size(),
           " bytes, which is more than an "
           "answer holds. Set FARSIDE_SMALL_TEAM to the number of ranks");
    }
    return out.take();
  }

  void agree_in_full(const Terms& terms, ByteSpan keys) {
    const std::vector<Bytes> records =
        agreement_.conclude(team_->among_all(task), ByteWriter{}.value(terms).append(keys).take());
    persist([&] {
      Segments& segments = window_->segments;
      Summary all{terms, roster_.rank};
      std::vector<Extent> extents;
      std::vector<Bytes> network_keys;
      std::vector<Bytes> control_keys;
      for (int rank = 0; rank < roster_.size(); ++rank) {
        ByteReader in{records[static_cast<std::size_t>(rank)]};
        const auto theirs = in.value<Terms>();
        all = all.with({theirs, rank});
        extents.push_back(theirs.extent);
        network_keys.push_back(in.copy());
        control_keys.push_back(in.copy());
        if (segments.path(rank) == Path::shm) {
          segments.nearby[static_cast<std::size_t>(segments.find(rank) - segments.nearby.data())]
              .cma_key = in.copy();
        }
      }
      all.check(task);
      segments.network_keys = PerRank{std::move(network_keys)};
      segments.control_keys = PerRank{std::move(control_keys)};
      learn(all, extents);
    });
  }

  void agree_in_summary(const Terms& terms) {
    const auto merge = [](ByteSpan one, ByteSpan other) {
      return ByteWriter{}
          .value(ByteReader{one}.value<Summary>().with(ByteReader{other}.value<Summary>()))
          .take();
    };
    const Summary own{terms, roster_.rank};
    const auto all = ByteReader{agreement_.conclude(team_->allreduce(task),
                                                    std::as_bytes(std::span{&own, 1}), merge)}
                         .value<Summary>();
    all.check(task);
    const ByteSpan mine = std::as_bytes(std::span{&terms.extent, 1});
    const Bytes theirs = all.is_even() ? copy_bytes(mine) : team_->gather(mine, task);
    persist([&] {
      std::vector<Extent> extents(theirs.size() / sizeof(Extent));
      std::memcpy(extents.data(), theirs.data(), theirs.size());
      window_->segments.has_keys = false;
      learn(all, extents);
    });
  }

  /// `extents` has one for each rank, or one for all.
  void learn(const Summary& all, std::span<const Extent> extents) {
    Segments& segments = window_->segments;
    const auto each = [&](std::uint64_t Extent::*part) {
      std::vector<std::uint64_t> values(extents.size());
      std::ranges::transform(extents, values.begin(), part);
      return PerRank{std::move(values)};
    };
    segments.sizes = each(&Extent::bytes);
    segments.units = each(&Extent::unit);
    segments.card = choose_card_use(all.card());
    segments.declared = nic_;
    if (!segments.card.cpu_applies()) {
      window_->fast_paths.bar_atomics();
    }
  }

  const std::shared_ptr<TeamState>& team_;
  const team::Roster& roster_;
  Flavor flavor_;
  std::span<std::byte> memory_; ///< only its size counts where farside allocates
  const WindowOptions& options_;
  team::Allgather within_node_;
  team::Agreement agreement_;
  NicAtomics nic_;
  CardOffer offer_;
  GlobalsFile globals_;
  bool unmapped_by_some_ = false;
  std::optional<NodePlan> plan_;
  /// The leader's stays open until the last exchange, by when all have opened theirs.
  Descriptor file_;
  WindowParts* window_ = nullptr;
};

} // namespace

void create_window(const std::shared_ptr<TeamState>& team, Flavor flavor,
                   std::span<std::byte> memory, const WindowOptions& options,
                   const BuildWindow& build) {
  const auto host = flavor == Flavor::shared && options.whole_host ? team->as_one_node() : nullptr;
  Creation{host ? host : team, flavor, memory, options}.run(build);
}

} // namespace farside::detail
