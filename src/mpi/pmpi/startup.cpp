// MPI_Init, and what hangs on it.

#include "mpi/failure.hpp"
#include "mpi/host_library.hpp"
#include "mpi/parameters.hpp"
#include "mpi/pmpi/export.hpp"
#include "mpi/progress.hpp"
#include "mpi/session.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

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
#else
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
  std::array<char, std::max(MPI_MAX_LIBRARY_VERSION_STRING, 8192)> buffer{};
  int length = 0;
  PMPI_Get_library_version(buffer.data(), &length);
  std::string_view version{buffer.data()};
  if (!version.starts_with(vendor)) {
    return {}; // a vendor's derivative, with numbers of its own
  }
  version = version.substr(0, version.find_first_of(",\n"));
  const std::size_t number = version.find_first_not_of(" \t", vendor.size());
  return version.substr(std::min(number, version.size())).starts_with(release())
             ? std::string{}
             : text("runs on ", version);
}

/// While it lives, Open MPI loads only the one-sided component that makes the shells of
/// windows.cpp, whatever the user chose for windows that are now farside's.
class ShellComponent {
public:
  ShellComponent() { setenv(name, "sm", 1); }
  ShellComponent(const ShellComponent&) = delete;
  ShellComponent& operator=(const ShellComponent&) = delete;
  ~ShellComponent() { chosen_ ? setenv(name, chosen_->c_str(), 1) : unsetenv(name); }

private:
  static constexpr const char* name = "OMPI_MCA_osc";
  std::optional<std::string> chosen_ = variable(name);
};

template <class Init> int start_mpi(Init init) {
  if (const std::string problem = mismatch(); !problem.empty()) {
    // As with any error in MPI_Init: there is no error handler yet, and few check the result.
    warn(text("libfarside-mpi was built for ", built_for(), ", but this program ", problem,
              "; build farside for the program's MPI with meson's -Dmpi= option"));
    std::exit(EXIT_FAILURE);
  }
#if defined(OPEN_MPI)
  const ShellComponent shell_component;
#endif
  if (const int code = init(); code != MPI_SUCCESS) {
    return code;
  }
  // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this comes
  // after the program's own callbacks, which may still free windows.
  const auto at_finalize = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    end_session();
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
  return start_mpi([&] { return FARSIDE_HOST(PMPI_Init)(argc, argv); });
}

FARSIDE_MPI(Init_thread)(int* argc, char*** argv, int required, int* provided) {
  return start_mpi([&] { return FARSIDE_HOST(PMPI_Init_thread)(argc, argv, required, provided); });
}

FARSIDE_MPI(Finalize)() {
  announce_finalize();
  return FARSIDE_HOST(PMPI_Finalize)();
}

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
