#include "bootstrap/host.hpp"

#include "core/text.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <functional>

namespace farside::bootstrap {

Host this_host() {
  std::string boot;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
  utsname names{};
  ::uname(&names);
  struct stat pids {};
  ::stat("/proc/self/ns/pid", &pids);

  const std::hash<std::string> hash;
  Host here{hash(boot.empty() ? names.nodename : boot),
            hash(text(boot, " ", names.nodename, " ", pids.st_ino, " ", ::geteuid())),
            {}};
  if (::sched_getaffinity(0, sizeof here.cores, &here.cores) != 0) {
    std::memset(&here.cores, 0xff, sizeof here.cores); // more cores than the set can hold
  }
  return here;
}

} // namespace farside::bootstrap
