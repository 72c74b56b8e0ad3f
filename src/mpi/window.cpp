#include "mpi/window.hpp"

#include "mpi/failure.hpp"
#include "mpi/session.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace farside::mpi {
namespace {

void check(const Attributes& wanted) {
  if (wanted.size < 0) {
    refuse(MPI_ERR_SIZE, "the size is negative: ", wanted.size);
  }
  if (wanted.unit <= 0) {
    refuse(MPI_ERR_DISP, "the displacement unit is ", wanted.unit, ", but must be at least 1");
  }
}

RawWindow create_native(const Attributes& wanted, const Team& team, const WindowOptions& options) {
  const auto bytes = static_cast<std::size_t>(std::max<MPI_Aint>(wanted.size, 0));
  switch (wanted.flavor) {
  case MPI_WIN_FLAVOR_ALLOCATE: return RawWindow::allocate(team, bytes, options);
  case MPI_WIN_FLAVOR_SHARED: return RawWindow::allocate_shared(team, bytes, options);
  case MPI_WIN_FLAVOR_CREATE: return RawWindow::create(team, wanted.base, bytes, options);
  default: return RawWindow::create_dynamic(team, options);
  }
}

} // namespace

constinit HandleMap<MPI_Win, Window, true> windows;

std::unique_ptr<Window> Window::create(const Attributes& wanted, MPI_Info info,
                                       MPI_Comm communicator,
                                       const std::function<void()>& prepare) {
  const Team& team = team_of(communicator);
  Hints hints;
  if (session().no_locks) {
    hints.set("no_locks", "true", Hints::Moment::creation);
  }
  hints.set(info, Hints::Moment::creation);

  int my_class = MPI_SUCCESS;
  const auto precondition = [&] {
    try {
      check(wanted);
      if (prepare) {
        prepare();
      }
    } catch (const Failure& failure) {
      my_class = failure.error_class();
      throw Error{ErrorCode::invalid_argument, failure.what()};
    }
  };
  const WindowOptions options{.alignment = hints.alignment(),
                              .contiguous = hints.contiguous(),
                              .ordered = hints.ordered(),
                              .signals = 0,
                              .unit = static_cast<std::size_t>(std::max<MPI_Aint>(wanted.unit, 1)),
                              .precondition = precondition,
                              .whole_host = true};
  try {
    return std::make_unique<Window>(create_native(wanted, team, options), wanted, std::move(hints),
                                    communicator);
  } catch (const Error& error) {
    // Every rank has this error, but only the one at fault knows which MPI class it has.
    if (error.code() == ErrorCode::invalid_argument) {
      for (const int error_class : team.allgather(my_class)) {
        if (error_class != MPI_SUCCESS) {
          throw Failure{error_class, error.what()};
        }
      }
    }
    if (wanted.flavor == MPI_WIN_FLAVOR_SHARED && team.node_count() > 1 &&
        error.code() == ErrorCode::invalid_argument) {
      refuse(MPI_ERR_RMA_SHARED, "the communicator spans several hosts; take one from ",
             "MPI_Comm_split_type with MPI_COMM_TYPE_SHARED");
    }
    throw;
  }
}

Window::Window(RawWindow native, const Attributes& wanted, Hints hints, MPI_Comm communicator)
    : native_{std::move(native)}, common_unit_{native_.common_unit() != 0
                                                   ? static_cast<std::int64_t>(
                                                         native_.common_unit())
                                                   : -1},
      epochs_{native_, native_.team().rank(), native_.team().size(), session().threaded},
      no_locks_{hints.no_locks()}, attributes_{wanted},
      unit_attribute_{static_cast<int>(wanted.unit)}, hints_{std::move(hints)} {
  if (wanted.flavor == MPI_WIN_FLAVOR_ALLOCATE || wanted.flavor == MPI_WIN_FLAVOR_SHARED) {
    attributes_.base = native_.local().data();
    all_mapped_ = native_.team().node_count() == 1;
  }
  PMPI_Comm_group(communicator, &group_);
}

void Window::free() {
  PMPI_Group_free(&group_);
  native_.free();
}

std::uint64_t Window::offset_of(int rank, MPI_Aint displacement) const {
  std::uint64_t offset = 0;
  if (try_offset(displacement, offset)) [[likely]] {
    return offset;
  }
  if (displacement < 0) {
    refuse(attributes_.flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP,
           "the target displacement is negative: ", displacement);
  }
  const std::size_t unit = native_.unit(rank);
  std::int64_t product = 0;
  if (__builtin_mul_overflow(displacement, unit, &product)) {
    refuse(MPI_ERR_RMA_RANGE, "the displacement ", displacement, " times rank ", rank,
           "'s unit of ", unit, " bytes overflows");
  }
  return static_cast<std::uint64_t>(product);
}

void Window::refuse_locks() {
  refuse(MPI_ERR_RMA_SYNC, "this window cannot be locked, because the info key no_locks or the "
                           "parameter osc_rdma_no_locks is set");
}

std::vector<int> Window::ranks_of(MPI_Group group) const {
  if (group == MPI_GROUP_NULL) {
    refuse(MPI_ERR_GROUP, "the group is MPI_GROUP_NULL");
  }
  int size = 0;
  check_host(PMPI_Group_size(group, &size), "MPI_Group_size");
  std::vector<int> ranks(static_cast<std::size_t>(size));
  if (size == 0) {
    return ranks;
  }
  std::vector<int> members(ranks.size());
  std::iota(members.begin(), members.end(), 0);
  check_host(PMPI_Group_translate_ranks(group, size, members.data(), group_, ranks.data()),
             "MPI_Group_translate_ranks");
  if (const auto stranger = std::find(ranks.begin(), ranks.end(), MPI_UNDEFINED);
      stranger != ranks.end()) {
    refuse(MPI_ERR_GROUP, "member ", stranger - ranks.begin(),
           " of the group is not one of the window's ranks");
  }
  return ranks;
}

void Window::require_dynamic() const {
  if (attributes_.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    refuse(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
  }
}

void Window::attach(void* base, MPI_Aint size) const {
  require_dynamic();
  if (size < 0) {
    refuse(MPI_ERR_SIZE, "the size is negative: ", size);
  }
  native_.attach(base, static_cast<std::size_t>(size));
}

void Window::detach(const void* base) const {
  require_dynamic();
  native_.detach(base);
}

SharedSegment Window::shared_segment(int rank) const {
  const auto segment_of = [this](int owner) {
    const std::span<std::byte> memory = native_.shared_segment(owner);
    return SharedSegment{memory.empty() ? nullptr : memory.data(), std::ssize(memory),
                         static_cast<MPI_Aint>(native_.unit(owner))};
  };
  if (rank != MPI_PROC_NULL) {
    epochs_.require_rank(rank);
    return segment_of(rank);
  }
  for (int owner = 0, ranks = native_.team().size(); owner < ranks; ++owner) {
    if (const SharedSegment segment = segment_of(owner); segment.size != 0) {
      return segment;
    }
  }
  return {.unit = attributes_.unit};
}

void* Window::attribute(int key) noexcept {
  switch (key) {
  case MPI_WIN_BASE: return &attributes_.base;
  case MPI_WIN_SIZE: return &attributes_.size;
  case MPI_WIN_DISP_UNIT: return &unit_attribute_;
  case MPI_WIN_CREATE_FLAVOR: return &attributes_.flavor;
  case MPI_WIN_MODEL: return &model_attribute_;
  default: return nullptr;
  }
}

Hints Window::hints() const {
  const std::lock_guard lock{hints_mutex_};
  return hints_;
}

void Window::set_hints(const Hints& hints) {
  const std::lock_guard lock{hints_mutex_};
  hints_ = hints;
  no_locks_.store(hints.no_locks(), std::memory_order_relaxed);
}

} // namespace farside::mpi
