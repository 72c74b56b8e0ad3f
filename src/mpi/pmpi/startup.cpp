// MPI_Init and MPI_Session_init, and what hangs on them.

#include "mpi/devices.hpp"
#include "mpi/failure.hpp"
#include "mpi/host_library.hpp"
#include "mpi/parameters.hpp"
#include "mpi/pmpi/export.hpp"
#include "mpi/pmpi/shells.hpp"
#include "mpi/progress.hpp"
#include "mpi/session.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <link.h>

namespace farside::mpi {
namespace {

std::optional<std::string> variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

#if defined(OPEN_MPI)
constexpr std::string_view vendor = "Open MPI v";
std::string release() { return text(OMPI_MAJOR_VERSION, ".", OMPI_MINOR_VERSION, "."); }
#elif defined(MPICH)
constexpr std::string_view vendor = "MPICH Version:";
std::string release() { return text(MPICH_NUMVERSION / 10'000'000, "."); }
#endif

/// Why the MPI in this process is not the one of this build. Empty if it is.
std::string mismatch() {
  std::string libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        if (is_mpi_library(object->dlpi_name)) {
          auto& names = *static_cast<std::string*>(list);
          names += text(names.empty() ? "" : " and ", object->dlpi_name);
        }
        return 0;
      },
      &libraries);
  if (libraries.find(" and ") != std::string::npos) {
    return text("has loaded both ", libraries);
  }
#if defined(OPEN_MPI) || defined(MPICH)
  const std::string whole = library_version();
  std::string_view version = whole;
  if (!version.starts_with(vendor)) {
    return {}; // a vendor's derivative, with numbers of its own
  }
  version = version.substr(0, version.find_first_of(",\n"));
  const std::size_t number = version.find_first_not_of(" \t", vendor.size());
  return version.substr(std::min(number, version.size())).starts_with(release())
             ? std::string{}
             : text("runs on ", version);
#else
  return {}; // any MPI with the standard ABI will do
#endif
}

/// While it lives, Open MPI loads the one-sided component that makes shells, whatever the user
/// chose for windows that are now farside's. It loads the user's too only if it may get
/// `device_windows`.
class HostComponents {
public:
  explicit HostComponents(bool device_windows) {
    setenv(name, device_windows ? with_shells(chosen_.value_or("")).c_str() : "sm", 1);
  }
  HostComponents(const HostComponents&) = delete;
  HostComponents& operator=(const HostComponents&) = delete;
  ~HostComponents() { chosen_ ? setenv(name, chosen_->c_str(), 1) : unsetenv(name); }

private:
  /// The user's list, of components or after a ^ of exceptions, with sm and without farside.
  static std::string with_shells(const std::string& chosen) {
    const bool excludes = chosen.starts_with('^');
    std::string others;
    std::istringstream names{chosen.substr(excludes ? 1 : 0)};
    for (std::string each; std::getline(names, each, ',');) {
      others += each != "sm" && each != "farside" ? "," + each : "";
    }
    return (excludes || others.empty() ? "^farside" : "sm") + others;
  }

  static constexpr const char* name = "OMPI_MCA_osc";
  std::optional<std::string> chosen_ = variable(name);
};

/// What keeps MPI running. The drop-in ends with the last of them.
struct Holders {
  /// Held while the drop-in ends, which may bring the host to call `end_unless_held` again.
  std::recursive_mutex mutex;
  bool world = false;
  int sessions = 0;
  bool has_begun = false; ///< and the drop-in has not ended since

  [[nodiscard]] bool any() const noexcept { return world || sessions != 0; }
} holders;

/// Under the holders' mutex.
template <class Init> int start_mpi(Init init) {
  if (const std::string problem = mismatch(); !problem.empty()) {
    // As with any error in MPI_Init: there is no error handler yet, and few check the result.
    warn(text("libfarside-mpi was built for ", built_for(), ", but this program ", problem,
              "; build farside for the program's MPI with meson's -Dmpi= option"));
    std::exit(EXIT_FAILURE);
  }
#if defined(OPEN_MPI)
  if (!holders.any()) {
    host_can_make_windows = may_have_device();
  }
  const HostComponents components{host_can_make_windows};
#endif
  const int code = init();
  if (code == MPI_SUCCESS) {
    holders.has_begun = true;
    announce_start();
  }
  return code;
}

void end_unless_held() noexcept {
  const std::lock_guard lock{holders.mutex};
  if (!holders.any() && std::exchange(holders.has_begun, false)) {
    announce_finalize();
    end_session();
    close_shells();
  }
}

template <class Init> int start_world(Init init) {
  const std::lock_guard lock{holders.mutex};
  if (const int code = start_mpi(init); code != MPI_SUCCESS) {
    return code;
  }
  holders.world = true;
  // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this comes
  // after the program's own callbacks, which may still free windows.
  const auto at_finalize = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/,
                              void* /*extra*/) -> int {
    join_for_profile();
    end_unless_held();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  return PMPI_Comm_free_keyval(&key);
}

/// A code is a bare class, which a later call of the host's may have returned as well. That is
/// ruled out only inside the error handler, and for the classes of one-sided calls.
bool is_latest_failure(int code) {
  constexpr std::array one_sided{MPI_ERR_ASSERT,     MPI_ERR_DISP,       MPI_ERR_LOCKTYPE,
                                 MPI_ERR_RMA_ATTACH, MPI_ERR_RMA_FLAVOR, MPI_ERR_RMA_RANGE,
                                 MPI_ERR_RMA_SHARED, MPI_ERR_RMA_SYNC};
  const LatestFailure& latest = latest_failure();
  return code == latest.error_class && !latest.sentence.empty() &&
         (latest.is_being_handled || std::count(one_sided.begin(), one_sided.end(), code) != 0);
}

[[gnu::constructor]] void check_link_order() {
  Dl_info mine{};
  Dl_info first{};
  if (dladdr(reinterpret_cast<void*>(check_link_order), &mine) != 0 &&
      dladdr(dlsym(RTLD_DEFAULT, "PMPI_Put"), &first) != 0 && first.dli_fbase != mine.dli_fbase &&
      is_mpi_library(first.dli_fname)) {
    warn(text(mine.dli_fname, " comes after ", first.dli_fname,
              " and so does nothing; link it before MPI, or start the program with farside-run"));
  }
}

} // namespace

Configuration configure() {
#if defined(OPEN_MPI)
  // mpirun's --mca options arrive in the environment.
  return translate_parameters([](const Parameter& parameter) {
    return variable(
        text("OMPI_MCA_", parameter.framework, "_", parameter.component, "_", parameter.name));
  });
#else
  return {};
#endif
}

} // namespace farside::mpi

using namespace farside::mpi;

// clang-format off
FARSIDE_MPI(Init)(int* argc, char*** argv) {
  return start_world([&] { return FARSIDE_HOST(PMPI_Init)(argc, argv); });
}

FARSIDE_MPI(Init_thread)(int* argc, char*** argv, int required, int* provided) {
  return start_world([&] { return FARSIDE_HOST(PMPI_Init_thread)(argc, argv, required, provided); });
}

FARSIDE_MPI(Finalize)() {
  std::unique_lock lock{holders.mutex};
  holders.world = false;
  if (!holders.any()) {
    announce_finalize();
    close_shells(); // MPICH runs no callback while a session of ours is open
  }
  lock.unlock();
  return FARSIDE_HOST(PMPI_Finalize)();
}

#if defined(MPI_SESSION_NULL)
FARSIDE_MPI(Session_init)(MPI_Info info, MPI_Errhandler handler, MPI_Session* session) {
  const std::lock_guard lock{holders.mutex};
  uses_mpi_sessions = true;
  const int code =
      start_mpi([&] { return FARSIDE_HOST(PMPI_Session_init)(info, handler, session); });
  holders.sessions += code == MPI_SUCCESS ? 1 : 0;
  return code;
}

FARSIDE_MPI(Session_finalize)(MPI_Session* session) {
  if (session != nullptr && *session != MPI_SESSION_NULL) { // else the host refuses it
    std::unique_lock lock{holders.mutex};
    --holders.sessions;
    lock.unlock();
    end_unless_held();
  }
  return FARSIDE_HOST(PMPI_Session_finalize)(session);
}
#endif

FARSIDE_MPI(Error_string)(int code, char* string, int* length) {
  const int result = FARSIDE_HOST(PMPI_Error_string)(code, string, length);
  if (result == MPI_SUCCESS && is_latest_failure(code)) {
    const std::string whole =
        farside::text(string, " (farside's latest was in ", latest_failure().sentence, ")");
    *length = static_cast<int>(whole.copy(string, MPI_MAX_ERROR_STRING - 1));
    string[*length] = '\0';
  }
  return result;
}
// clang-format on
