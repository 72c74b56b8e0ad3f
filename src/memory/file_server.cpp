#include "memory/file_server.hpp"

#include "core/os/random.hpp"
#include "core/os/thread.hpp"
#include "core/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <thread>

namespace farside {
namespace {

struct SocketName {
  SocketName() = default;
  explicit SocketName(ProcessId process) noexcept {
    address.sun_family = AF_UNIX;
    // The leading zero makes it abstract: it needs no folder, and goes with the process.
    const int length = std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                                     "farside-%016" PRIx64, static_cast<std::uint64_t>(process));
    bytes = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1) +
            static_cast<socklen_t>(length);
  }
  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t bytes = sizeof address;
};

struct FileRequest {
  enum class Wish : std::int32_t { open, write_byte };

  FileHandle file;
  Wish wish = Wish::open;
  std::int32_t flags = 0;
};

/// An error's number, or 0 and a descriptor.
struct FileAnswer {
  FileAnswer() noexcept {
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  FileAnswer(const FileAnswer&) = delete;
  FileAnswer& operator=(const FileAnswer&) = delete;
  ~FileAnswer() = default;

  std::int32_t number = 0;
  iovec body{&number, sizeof number};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

Descriptor datagram_socket() noexcept {
  return Descriptor{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
}

bool still_holds(const FileHandle& file) noexcept {
  struct stat status {};
  return ::fstat(file.fd, &status) == 0 && status.st_ino == file.inode;
}

void write_to_own_pipe(const FileHandle& pipe) noexcept {
  // A descriptor of its own cannot be closed meanwhile, but there may be none to spare.
  if (const Descriptor own = open_through_proc(pipe, O_RDWR); own || still_holds(pipe)) {
    [[maybe_unused]] const ssize_t written = ::write(own ? own.get() : pipe.fd, "", 1);
  }
}

/// The process's one socket and thread.
class ServerThread {
public:
  ServerThread() {
    SocketName name{own_process()};
    // A child that is being spawned holds the socket of an earlier server for a moment.
    for (int left = 1000; !socket_ || ::bind(socket_.get(), name.get(), name.bytes) != 0; --left) {
      if (const int number = errno; number != EADDRINUSE || left == 0) {
        fail(ErrorCode::system,
             "cannot open a socket to pass shared memory over: ", errno_text(number),
             number == EMFILE ? "; raise the limit with ulimit -n" : "");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    thread_ = start_thread("farside-files", [this] { run(); });
  }
  ServerThread(const ServerThread&) = delete;
  ServerThread& operator=(const ServerThread&) = delete;
  ~ServerThread() {
    stopping_ = true;
    ::shutdown(socket_.get(), SHUT_RD);
    thread_.join();
  }

  void sign(FileHandle& handle) const noexcept {
    handle.secret = secret_;
    handle.network = network_;
  }
  [[nodiscard]] const Descriptor& socket() const noexcept { return socket_; }
  /// In a forked child, where it would keep the parent looking alive.
  void close_socket() noexcept { socket_ = {}; }

private:
  void run() const noexcept {
    while (!stopping_) {
      FileRequest request;
      SocketName from;
      if (::recvfrom(socket_.get(), &request, sizeof request, 0, from.get(), &from.bytes) !=
          sizeof request) {
        continue;
      }
      if (request.file.secret != secret_ || request.file.owner != own_process()) {
        answer(from, EACCES, {});
      } else if (request.wish == FileRequest::Wish::write_byte) {
        write_to_own_pipe(request.file);
      } else if (!still_holds(request.file)) {
        answer(from, ENOENT, {});
      } else {
        const Descriptor file = open_through_proc(request.file, request.flags & O_ACCMODE);
        answer(from, file ? 0 : errno, file);
      }
    }
  }

  /// Never waits. If the answer is lost, the other side asks again.
  void answer(SocketName to, int number, const Descriptor& file) const noexcept {
    FileAnswer answer;
    answer.number = number;
    answer.message.msg_name = to.get();
    answer.message.msg_namelen = to.bytes;
    if (const int fd = file.get(); file) {
      auto* const header = reinterpret_cast<cmsghdr*>(answer.control.data());
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      header->cmsg_len = CMSG_LEN(sizeof fd);
      std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    } else {
      answer.message.msg_controllen = 0;
    }
    if (::sendmsg(socket_.get(), &answer.message, MSG_DONTWAIT) < 0 && file && errno != EAGAIN) {
      answer.number = errno;
      answer.message.msg_controllen = 0;
      ::sendmsg(socket_.get(), &answer.message, MSG_DONTWAIT);
    }
  }

  std::uint64_t secret_ = random_word() | 1;
  std::uint32_t network_ = network_namespace();
  Descriptor socket_ = datagram_socket();
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

constinit std::mutex server_mutex;
constinit ServerThread* server_thread = nullptr;
constinit int server_users = 0;
constinit ServerThread* parents_server = nullptr; ///< a child has no thread to join, so it stays

[[maybe_unused]] const int stops_serving_in_child =
    pthread_atfork([] { server_mutex.lock(); }, [] { server_mutex.unlock(); },
                   [] {
                     if (server_thread != nullptr) {
                       parents_server = std::exchange(server_thread, nullptr);
                       parents_server->close_socket();
                     }
                     server_users = 0;
                     server_mutex.unlock();
                   });

/// From this process's server's socket, or else from a new one. Returns 0 or the error's number.
int send_datagram(ProcessId to, const void* data, std::size_t bytes) noexcept {
  const std::scoped_lock lock{server_mutex};
  const Descriptor made = server_thread == nullptr ? datagram_socket() : Descriptor{};
  const Descriptor& socket = server_thread != nullptr ? server_thread->socket() : made;
  SocketName name{to};
  return socket && ::sendto(socket.get(), data, bytes, MSG_DONTWAIT, name.get(), name.bytes) >= 0
             ? 0
             : errno;
}

int gone_as_missing(int number) noexcept {
  // A server that is shutting down gives EPIPE.
  return number == ECONNREFUSED || number == ECONNRESET || number == EPIPE ? ENOENT : number;
}

int receive_file(const Descriptor& socket, Descriptor& file) noexcept {
  FileAnswer answer;
  if (::recvmsg(socket.get(), &answer.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
    return gone_as_missing(errno);
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&answer.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) {
    return answer.number != 0 ? answer.number : EMFILE; // the kernel drops what finds no room
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  file = Descriptor{fd};
  // Another user can take the name of a server that has ended.
  struct stat status {};
  return ::fstat(fd, &status) == 0 && status.st_uid == ::geteuid() ? 0 : EACCES;
}

} // namespace

FileServer::FileServer() {
  const std::scoped_lock lock{server_mutex};
  if (server_thread == nullptr) {
    server_thread = new ServerThread;
  }
  ++server_users;
}

FileServer::~FileServer() {
  const std::scoped_lock lock{server_mutex};
  if (process_ == own_process() && --server_users == 0) {
    delete std::exchange(server_thread, nullptr);
  }
}

void FileServer::sign(FileHandle& handle) noexcept {
  const std::scoped_lock lock{server_mutex};
  if (server_thread != nullptr) {
    server_thread->sign(handle);
  }
}

int FileServer::fetch(const FileHandle& handle, int flags, Descriptor& file) noexcept {
  using Clock = std::chrono::steady_clock;
  const Descriptor socket = datagram_socket();
  SocketName server{handle.owner};
  // Binding to the family alone has the kernel choose a name for the answer to come to.
  if (!socket || ::bind(socket.get(), server.get(), sizeof(sa_family_t)) != 0 ||
      ::connect(socket.get(), server.get(), server.bytes) != 0) {
    return gone_as_missing(errno);
  }
  const FileRequest request{handle, FileRequest::Wish::open, flags};
  // Nothing wakes this if the server dies, so it asks again now and then, which fails if so.
  for (;;) {
    const auto deadline = Clock::now() + std::chrono::milliseconds{500};
    for (pollfd ready{socket.get(), POLLOUT, 0}; Clock::now() < deadline;) {
      if (ready.events == POLLOUT) {
        if (::send(socket.get(), &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
          ready.events = POLLIN;
        } else if (errno != EAGAIN) {
          return gone_as_missing(errno);
        }
      }
      if (::poll(&ready, 1, 100) > 0 && ready.events == POLLIN) {
        return receive_file(socket, file);
      }
    }
    if ((flags & O_NONBLOCK) != 0) {
      return ETIMEDOUT;
    }
  }
}

int FileServer::write_byte(const FileHandle& pipe) noexcept {
  if (pipe.secret == 0 || pipe.network != network_namespace()) {
    return EACCES;
  }
  const FileRequest request{pipe, FileRequest::Wish::write_byte};
  for (;; std::this_thread::sleep_for(std::chrono::microseconds{100})) {
    if (const int number = send_datagram(pipe.owner, &request, sizeof request); number != EAGAIN) {
      return gone_as_missing(number);
    }
  }
}

bool FileServer::has_stopped(ProcessId owner) noexcept {
  // Connecting is the better question, since it leaves nothing in a stopped server's queue.
  if (const Descriptor socket = datagram_socket()) {
    SocketName name{owner};
    return ::connect(socket.get(), name.get(), name.bytes) != 0 && errno == ECONNREFUSED;
  }
  return send_datagram(owner, "", 0) == ECONNREFUSED;
}

} // namespace farside
