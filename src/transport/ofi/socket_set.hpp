#pragma once

// The sockets provider hands out a wait object only if it runs a thread of its own, which spins
// and makes an operation take milliseconds where cores are short. Yet even without that thread each
// of its domains keeps all its connections in an epoll set, and that is as good to sleep on.

#include <vector>

namespace farside::transport::ofi {

/// Made just before a domain of the sockets provider opens.
class SocketSetFinder {
public:
  SocketSetFinder();

  /// Just after it has opened: the set's descriptor, which stays the provider's. It is the one
  /// epoll set that is new and empty. -1 if there is not exactly one.
  [[nodiscard]] int find() const;

private:
  std::vector<int> before_;
};

} // namespace farside::transport::ofi
