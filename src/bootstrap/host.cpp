#include "bootstrap/host.hpp"

#include "core/os/proc.hpp"
#include "core/text.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <functional>

namespace farside::bootstrap {

Host this_host() {
  constexpr const char* boot_file = "/proc/sys/kernel/random/boot_id";
  const std::string boot = read_text(boot_file);
  // Going on without it would make this rank look as if it ran on another machine.
  if (const int number = errno; boot.empty() && ::access(boot_file, R_OK) == 0) {
    fail(ErrorCode::system, "cannot read ", boot_file, ": ", errno_text(number));
  }
  utsname names{};
  ::uname(&names);

  const std::hash<std::string> hash;
  Host here{hash(boot.empty() ? names.nodename : boot), hash(text(boot, " ", names.nodename)), {}};
  if (::sched_getaffinity(0, sizeof here.cores, &here.cores) != 0) {
    std::memset(&here.cores, 0xff, sizeof here.cores); // more cores than the set can hold
  }
  return here;
}

} // namespace farside::bootstrap
