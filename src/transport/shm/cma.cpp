#include "transport/shm/cma.hpp"

#include "core/text.hpp"

#include <sys/uio.h>

#include <bit>
#include <cerrno>

namespace farside::transport::shm {
namespace {

using Copy = decltype(&::process_vm_readv);

/// Returns 0, or the error's number.
int try_copy(Copy copy, ForeignAddress there, std::span<std::byte> here) noexcept {
  while (!here.empty()) {
    const iovec local{here.data(), here.size()};
    const iovec remote{std::bit_cast<void*>(there.address), here.size()};
    const ssize_t copied = copy(there.pid, &local, 1, &remote, 1, 0);
    if (copied <= 0) {
      return copied < 0 ? errno : EFAULT;
    }
    here = here.subspan(static_cast<std::size_t>(copied));
    there.address += static_cast<std::size_t>(copied);
  }
  return 0;
}

void copy_or_throw(Copy copy, ForeignAddress there, std::span<std::byte> here) {
  const int number = try_copy(copy, there, here);
  if (number == ESRCH) {
    fail(ErrorCode::peer_failed, "process ", there.pid, " has ended");
  }
  if (number != 0) {
    fail(ErrorCode::transport, "cannot copy ", here.size(), " bytes between this process and ",
         "process ", there.pid, ": ", errno_text(number),
         number == EFAULT ? "; the buffer or the window's memory is no longer mapped"
                          : "; FARSIDE_CMA=0 sends such transfers as messages");
  }
}

} // namespace

bool may_attach(ForeignAddress where) noexcept {
  std::byte probe{};
  const int number = try_copy(::process_vm_readv, where, {&probe, 1});
  // The kernel checks the permission before the address, and a dead peer is reported on use.
  return number == 0 || number == EFAULT || number == ESRCH;
}

void write_across(ForeignAddress to, ByteSpan source) {
  // An iovec cannot point at constant bytes; the kernel only reads them.
  copy_or_throw(::process_vm_writev, to, {const_cast<std::byte*>(source.data()), source.size()});
}

void read_across(ForeignAddress from, std::span<std::byte> result) {
  copy_or_throw(::process_vm_readv, from, result);
}

} // namespace farside::transport::shm
