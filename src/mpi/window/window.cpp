#include "mpi/window/window.hpp"

#include "core/first_error.hpp"
#include "core/front_end/calls.hpp"
#include "mpi/devices.hpp"
#include "mpi/failure.hpp"
#include "mpi/session.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <memory>
#include <numeric>
#include <utility>

namespace farside::mpi {
namespace {

void check(const Attributes& wanted) {
  if (wanted.size < 0) {
    refuse(MPI_ERR_SIZE, "the size is negative: ", wanted.size);
  }
  if (wanted.unit < 0) {
    refuse(MPI_ERR_DISP, "the displacement unit is negative: ", wanted.unit);
  }
}

void require_host_memory(const Attributes& wanted, const DeclaredKinds& kinds) {
  // Where the host cannot take the window, a mere declaration is no reason to fail.
  if (kinds.has_device && wanted.host_can_take) {
    refuse(device_window_class, "the window's info declares device memory");
  }
  if (wanted.size != 0 && residence_of(wanted.base) != Residence::host) {
    refuse(device_window_class, "the window is over device or managed memory",
           wanted.host_can_take ? "" : ", which only the pmpi route can leave to the host MPI");
  }
}

/// Whether some operations of a window may leave the direct path, which needs no context. A shared
/// window has no epochs at whose end a target could change its context.
bool can_use_contexts(const Attributes& wanted, const Team& team, const Settings& settings) {
  // Without the progress thread, nothing would move a context whose thread has gone on to compute.
  return settings.contexts > 1 && settings.progress_thread && team.size() > 1 &&
         wanted.flavor != MPI_WIN_FLAVOR_SHARED &&
         (wanted.flavor != MPI_WIN_FLAVOR_ALLOCATE || team.node_count() > 1);
}

/// MPI's unit may be 0, and a native one may not. farside does not scale by it, so it is one more.
constexpr std::size_t unit_bias = 1;

RawWindow create_native(const Attributes& wanted, const Team& team, const WindowOptions& options) {
  // With a null base, displacements are addresses. Nothing lies below the first or past the last.
  constexpr std::size_t first_address = 4096;
  constexpr std::size_t last_address = std::size_t{1} << 47;
  auto bytes = static_cast<std::size_t>(std::max<MPI_Aint>(wanted.size, 0));
  switch (wanted.flavor) {
  case MPI_WIN_FLAVOR_ALLOCATE: return RawWindow::allocate(team, bytes, options);
  case MPI_WIN_FLAVOR_SHARED: return RawWindow::allocate_shared(team, bytes, options);
  case MPI_WIN_FLAVOR_CREATE:
    if (wanted.base == nullptr) {
      bytes = bytes <= first_address ? 0 : std::min(bytes, last_address);
    }
    return RawWindow::create(team, wanted.base, bytes, options);
  default: return RawWindow::create_dynamic(team, options);
  }
}

} // namespace

constinit HandleMap<MPI_Win, Window, true> windows;
constinit HandleMap<MPI_Win, Window, true> plain_windows;
constinit std::atomic<bool> host_has_windows = false;

bool is_unlisted(MPI_Win handle) noexcept { return windows.find(handle) == nullptr; }

Window& Window::create(const Attributes& wanted, MPI_Info info, MPI_Comm communicator,
                       const std::function<void(Window&)>& prepare) {
  const Team& team = team_of(communicator);

  // Whatever may fail on this rank alone comes first, and the native call agrees on the outcome.
  std::unique_ptr<Window> window;
  std::exception_ptr failure;
  WindowOptions options{
      .signals = 0, .whole_host = true, .favors_lock_all = true, .absolute = true};
  try {
    check(wanted);
    window = std::make_unique<Window>(wanted, info, communicator, team);
    prepare(*window);
    options.alignment = window->hints_.alignment();
    options.contiguous = window->hints_.contiguous();
    options.ordered = window->hints_.ordered();
    options.favors_single_atomics = window->hints_.single_atomics();
    options.unit = static_cast<std::size_t>(wanted.unit) + unit_bias;
  } catch (...) {
    failure = std::current_exception();
  }
  int my_class = MPI_SUCCESS;
  const auto precondition = [&] {
    try {
      if (failure != nullptr) {
        std::rethrow_exception(failure);
      }
    } catch (const Failure& breach) {
      my_class = breach.error_class();
      throw Error{ErrorCode::invalid_argument, breach.what()};
    }
  };
  options.precondition = std::ref(precondition);

  try {
    RawWindow native = create_native(wanted, team, options);
    window->adopt(std::move(native));
    return *window.release();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) {
      throw;
    }
    // Every rank has this error, but only the one at fault knows which MPI class it has.
    // Device memory comes last, since the host gets only a window that is right on all ranks.
    int error_class =
        first_failure(communicator, my_class == device_window_class ? MPI_SUCCESS : my_class)
            .error_class;
    if (error_class == MPI_SUCCESS) {
      error_class = first_failure(communicator, my_class).error_class;
    }
    if (error_class != MPI_SUCCESS) {
      throw Failure{error_class, error.what()};
    }
    if (wanted.flavor == MPI_WIN_FLAVOR_SHARED && team.node_count() > 1) {
      refuse(MPI_ERR_RMA_SHARED, "the communicator spans several hosts; take one from ",
             "MPI_Comm_split_type with MPI_COMM_TYPE_SHARED");
    }
    throw;
  }
}

Window::Window(const Attributes& wanted, MPI_Info info, MPI_Comm communicator, const Team& team)
    : epochs_{native_, views_, team.size(), is_threaded(), wanted.flavor == MPI_WIN_FLAVOR_SHARED},
      attributes_{wanted}, unit_attribute_{static_cast<int>(wanted.unit)} {
  const bool has_driver = has_device_driver();
  DeclaredKinds kinds{info};
  require_host_memory(wanted, kinds);
  asserted_kinds_ = std::move(kinds.host_only);
  const Settings& settings = session().runtime.settings();
  is_checked_ = settings.check;
  checks_buffers_ = has_driver && settings.device_checks && asserted_kinds_.empty();
  if (is_threaded() && can_use_contexts(wanted, team, settings)) {
    views_.spread(team.size(), settings.contexts);
  }
  is_attended_ = checks_buffers_ || views_.is_spread();

  const auto set_default = [](Hints& hints, const char* key, bool value) {
    hints.set(key, value ? "true" : "false", Hints::Moment::creation);
  };
  Hints hints;
  set_default(hints, "no_locks", session().no_locks);
  set_default(hints, "acc_single_intrinsic", session().single_intrinsic);
  set_default(hints, "farside_deferred_locks", settings.deferred_locks);
  hints.set(info, Hints::Moment::creation);
  set_hints(hints);
  check_host(PMPI_Comm_group(communicator, &group_), "MPI_Comm_group");
}

Window::~Window() {
  plain_windows.erase(handle_, this);
  windows.erase(handle_, this);
  PMPI_Group_free(&group_);
}

// The other ranks have their window by now, so nothing here allocates.
void Window::adopt(RawWindow native) {
  native_ = std::move(native);
  common_unit_ = static_cast<std::int64_t>(native_.common_unit() - unit_bias);
  detail::set_dialect(native_, Dialect::mpi,
                      static_cast<std::size_t>(std::max<std::int64_t>(common_unit_, 0)));
  if (attributes_.flavor == MPI_WIN_FLAVOR_ALLOCATE ||
      attributes_.flavor == MPI_WIN_FLAVOR_SHARED) {
    attributes_.base = native_.local().data();
    all_mapped_ = native_.team().node_count() == 1 && !is_checked_;
  }
}

void Window::enroll(MPI_Win handle) {
  handle_ = handle;
  windows.insert(handle, this);
  if (is_attended_) {
    plain_windows.erase(handle, nullptr); // one that was never freed before MPI last ended
  } else {
    plain_windows.insert(handle, this);
  }
}

void Window::learn_name() const {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  if (int length = 0; attributes_.host_has_name && native_ &&
                      PMPI_Win_get_name(handle_, name.data(), &length) == MPI_SUCCESS) {
    native_.rename(name.data());
  }
}

const RawView& Window::attend(int rank, const void* source, const void* result) {
  if (checks_buffers_) {
    require_host_buffer(source);
    require_host_buffer(result);
  }
  return views_.of(rank);
}

void Window::require_host_buffer(const void* address) const {
  if (checks_buffers_ && residence_of(address) == Residence::device) {
    refuse(MPI_ERR_BUFFER, "a buffer is in device memory, which farside cannot ",
           "reach; copy it to the host, or make the window with the info key ",
           DeclaredKinds::assertion_key, "=cuda,mpi,system, which by the pmpi route leaves it to ",
           "the host MPI");
  }
}

void Window::free() {
  FirstError errors;
  errors.run([this] { learn_name(); });
  errors.run([this] { epochs_.abandon(); });
  errors.run([this] { native_.free(); });
  views_.close();
  errors.rethrow();
}

MPI_Aint Window::unit_of(int rank) const {
  return static_cast<MPI_Aint>(native_.unit(rank) - unit_bias);
}

std::int64_t Window::scale(int rank, MPI_Aint displacement) const {
  if (displacement < 0 && attributes_.flavor != MPI_WIN_FLAVOR_DYNAMIC) [[unlikely]] {
    refuse(MPI_ERR_DISP, "the target displacement is negative: ", displacement);
  }
  const std::int64_t unit = unit_of(rank);
  std::int64_t offset = 0;
  if (__builtin_mul_overflow(displacement, unit, &offset)) [[unlikely]] {
    refuse(MPI_ERR_RMA_RANGE, "the displacement ", displacement, " times rank ", rank,
           "'s unit of ", unit, " bytes overflows");
  }
  return offset;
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
  if (size != 0 && has_device_driver() && residence_of(base) != Residence::host) {
    refuse(MPI_ERR_RMA_ATTACH, "the region is in device or managed memory; make the window with ",
           "the info key ", DeclaredKinds::assertion_key, "=cuda,mpi,system, which by the pmpi ",
           "route leaves it to the host MPI");
  }
  native_.attach(base, static_cast<std::size_t>(size));
}

void Window::detach(const void* base) const {
  require_dynamic();
  native_.detach(base);
}

SharedSegment Window::shared_segment(int rank) const {
  // Among consecutive segments an empty one has its place too: programs take the first for the
  // start.
  const bool are_consecutive = attributes_.flavor == MPI_WIN_FLAVOR_SHARED && hints().contiguous();
  const auto segment_of = [&](int owner) {
    const std::span<std::byte> memory = native_.shared_segment(owner);
    const bool has_place = !memory.empty() || are_consecutive;
    return SharedSegment{has_place ? memory.data() : nullptr, std::ssize(memory), unit_of(owner)};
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
  // Open MPI's shared windows ignore no_locks, and programs rely on that.
  epochs_.set_locking({.forbidden = hints.no_locks() && attributes_.flavor != MPI_WIN_FLAVOR_SHARED,
                       .deferred = hints.deferred_locks()});
}

} // namespace farside::mpi
