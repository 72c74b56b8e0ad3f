// farside-run: sets up one of the drop-in's routes, and becomes the program.

#include "core/os/writable.hpp"
#include "core/text.hpp"
#include "mpi/host_library.hpp"
#include "tools/run/program.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include <unistd.h>

namespace farside::run {
namespace {

namespace fs = std::filesystem;

constexpr const char* usage = R"(usage: mpirun ... farside-run [OPTIONS] PROGRAM [ARGS...]

Runs an MPI program with its one-sided calls on farside, or any program of farside's.

  --route pmpi    preload libfarside-mpi: the faster route, and the default
  --route osc     select farside's component of Open MPI
  --profile FILE  say where the time went, and write FILE for farside-profile
  --check         report missing flushes, races and mismatched collective calls
  --version       print farside's version and the MPI that it was built for
  --help          print this text

FARSIDE_STATS=1 makes each rank print what farside carried.
)";

enum class Route { osc, pmpi };

Route route_named(std::string_view name) {
  if (name != "osc" && name != "pmpi") {
    fail(ErrorCode::invalid_argument, "--route takes osc or pmpi, not \"", name, "\"");
  }
  return name == "osc" ? Route::osc : Route::pmpi;
}

/// `file` in one of two folders relative to this program: where it is installed, or built.
fs::path find_own(const char* file, const char* installed, const char* built) {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* folder : {installed, built}) {
    if (fs::path path = (here / folder / file).lexically_normal(); fs::exists(path)) {
      if (path.string().find(':') != std::string::npos) {
        fail(ErrorCode::invalid_argument, "search paths cannot hold ", path.string(),
             "; move farside to a folder without a colon in its name");
      }
      return path;
    }
  }
  fail(ErrorCode::system, file, " is not in ", (here / installed).lexically_normal().string(),
       "; install farside again");
}

std::string variable(const char* name, const char* otherwise = "") {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : text(first, ":", second);
}

void set_variable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

/// libmpi.so.40.30.4 gives libmpi.so.40.30, which all patch releases of one MPI share. All MPIs
/// with one version of the standard ABI share libmpi_abi.so.1.
fs::path series_of(const fs::path& library) {
  constexpr std::string_view standard = "libmpi_abi.so.";
  const std::string file = library.filename();
  return file.starts_with(standard) ? fs::path{file.substr(0, file.find('.', standard.size()))}
                                    : library.stem();
}

void check_mpi(const Program& program) {
  if (program.is_static) {
    fail(ErrorCode::unsupported, program.file.string(), " is linked statically, so nothing can ",
         "replace its MPI calls; link it to a shared MPI");
  }
  const fs::path own = FARSIDE_MPI_LIBRARY;
  for (const fs::path& library : program.libraries) {
    if (!own.empty() && mpi::is_mpi_library(library.native()) &&
        series_of(fs::canonical(library)) != series_of(own)) {
      fail(ErrorCode::unsupported, program.file.string(),
           " uses another MPI than farside: it loads ", fs::canonical(library).string(),
           ", but farside was built for ", mpi::built_for(), " (", own.string(),
           "); build farside for the program's MPI with meson's -Dmpi= option");
    }
  }
}

void prepare_osc() {
  if (FARSIDE_HAS_OSC == 0) {
    fail(ErrorCode::unsupported, "this build, for ", mpi::built_for(), ", has no osc route, which ",
         "needs the development headers of Open MPI 4.1 or 5.0; use --route pmpi");
  }
  const fs::path component =
      find_own("mca_osc_farside.so", FARSIDE_LIBDIR "/farside", "../mpi/osc");
  // The variable replaces Open MPI's own folders unless it names them.
  constexpr const char* search = "OMPI_MCA_mca_base_component_path";
  set_variable(search,
               joined(component.parent_path(), variable(search, "SYSTEM_DEFAULT:USER_DEFAULT")));
  set_variable("OMPI_MCA_osc", "farside");
}

void preload(fs::path library, const Program& program) {
  if (library.string().find(' ') != std::string::npos) { // LD_PRELOAD splits at spaces
    set_variable("LD_LIBRARY_PATH", joined(library.parent_path(), variable("LD_LIBRARY_PATH")));
    library = library.filename();
  }
  // A profiler that the user preloads stays in front, and AddressSanitizer insists on being first.
  std::string preloads = joined(variable("LD_PRELOAD"), library);
  for (const fs::path& loaded : program.libraries) {
    if (loaded.filename().string().starts_with("libasan.so") &&
        !preloads.starts_with(loaded.string())) {
      preloads = joined(loaded, preloads);
    }
  }
  set_variable("LD_PRELOAD", preloads);
}

void prepare_pmpi(const Program& program) {
  if (program.is_privileged) {
    fail(ErrorCode::unsupported, program.file.string(), " is set-user-ID or set-group-ID, so the ",
         "loader would ignore the pmpi route; link it with -lfarside-mpi instead");
  }
  preload(find_own(FARSIDE_PMPI_LIBRARY, FARSIDE_LIBDIR, "../mpi/pmpi"), program);
}

void prepare_check(const Program& program) {
  set_variable("FARSIDE_CHECK", "1");
  preload(find_own("farside-check.so", FARSIDE_LIBDIR "/farside", "../mpi/check"), program);
}

void ask_for_profile(std::string_view file) {
  if (file.empty()) {
    fail(ErrorCode::invalid_argument, "--profile takes the name of a file");
  }
  // Only rank 0 writes it, and the others may lack its folder.
  if (variable("OMPI_COMM_WORLD_RANK", variable("PMI_RANK", "0").c_str()) == "0") {
    require_writable(file, "--profile");
  }
  set_variable("FARSIDE_PROFILE", std::string{file});
}

int run(char** arguments) {
  std::optional<Route> route;
  bool checks = false;
  for (; *arguments != nullptr && **arguments == '-'; ++arguments) {
    const std::string_view option = *arguments;
    if (option == "--") {
      ++arguments;
      break;
    }
    if (option == "--help" || option == "-h") {
      return std::fputs(usage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    if (option == "--version") {
      std::printf("farside %s for %s; routes: pmpi%s\n", FARSIDE_VERSION, mpi::built_for().c_str(),
                  FARSIDE_HAS_OSC != 0 ? ", osc" : "");
      return EXIT_SUCCESS;
    }
    if (option == "--route") {
      route = route_named(arguments[1] != nullptr ? *++arguments : "");
    } else if (option.starts_with("--route=")) {
      route = route_named(option.substr(option.find('=') + 1));
    } else if (option == "--check") {
      checks = true;
    } else if (option == "--profile") {
      ask_for_profile(arguments[1] != nullptr ? *++arguments : "");
    } else if (option.starts_with("--profile=")) {
      ask_for_profile(option.substr(option.find('=') + 1));
    } else {
      fail(ErrorCode::invalid_argument, "there is no option ", option, "; see --help");
    }
  }
  if (*arguments == nullptr) {
    (void)std::fputs(usage, stderr);
    return 2;
  }

  const Program program = inspect(*arguments);
  check_mpi(program);
  if (checks) {
    prepare_check(program);
  }
  const Route fitting = program.is_privileged && FARSIDE_HAS_OSC != 0 ? Route::osc : Route::pmpi;
  if (route.value_or(fitting) == Route::osc) {
    prepare_osc();
  } else {
    prepare_pmpi(program);
  }
  execvp(program.file.c_str(), arguments);
  fail(ErrorCode::system, "cannot run ", program.file.string(), ": ", errno_text(errno));
}

} // namespace
} // namespace farside::run

int main(int /*argc*/, char** argv) {
  try {
    return farside::run::run(argv + 1);
  } catch (const std::exception& error) {
    farside::print_line({"farside-run: ", error.what()});
    return 2;
  }
}
