#include "driver.hpp"

#include "strict/objects.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <vector>

namespace card {
namespace {

using farside::Descriptor;

int checked(int result) {
  if (result < 0) {
    throw std::system_error{errno, std::generic_category()};
  }
  return result;
}

Name random_name() {
  std::random_device random;
  Name name;
  std::generate(name.begin(), name.end(), [&] { return static_cast<char>('a' + random() % 26); });
  return name;
}

/// In the abstract name space, which leaves no file behind.
sockaddr_un socket_name(const Name& name) {
  constexpr std::string_view prefix = "farside-card-";
  sockaddr_un address{AF_UNIX, {}};
  std::copy(name.begin(), name.end(),
            std::copy(prefix.begin(), prefix.end(), &address.sun_path[1]));
  return address;
}

Descriptor listen_as(const Name& name) {
  Descriptor made{checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))};
  const sockaddr_un address = socket_name(name);
  checked(bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
  checked(listen(made.get(), SOMAXCONN));
  return made;
}

/// Returns the card's end.
Descriptor pair_with(Descriptor& own) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
  own = Descriptor{ends[0]};
  return Descriptor{ends[1]};
}

/// `ends` are in the order of `Inherited`.
pid_t spawn_card(std::vector<Descriptor> ends) {
  for (Descriptor& end : ends) { // out of the way of the numbers that they are about to get
    end = Descriptor{checked(fcntl(end.get(), F_DUPFD_CLOEXEC, first_unused))};
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addclose(&actions, processor);
  for (int number = listener; const Descriptor& end : ends) {
    posix_spawn_file_actions_adddup2(&actions, end.get(), number++);
  }
  std::string program = CARD_PROGRAM;
  std::string seed = std::to_string(strict::seed());
  const char* const spoils = std::getenv("CARD_SPOILS");
  std::string spoiled_size = spoils != nullptr ? spoils : "0";
  const std::array<char*, 4> arguments{program.data(), seed.data(), spoiled_size.data(), nullptr};
  const std::array<char*, 1> environment{}; // LD_PRELOAD above all is not for the card
  pid_t process = 0;
  const int error = posix_spawn(&process, program.c_str(), &actions, nullptr, arguments.data(),
                                environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error{error, std::generic_category()};
  }
  return process;
}

template <class Word> std::uint64_t apply(const Update& update) {
  const std::atomic_ref word{*static_cast<Word*>(pointer_to(update.word.address))};
  Word old = word.load();
  while (update.op != FI_ATOMIC_READ &&
         !word.compare_exchange_weak(old, static_cast<Word>(update.applied_to(old)))) {
  }
  return old;
}

/// Only an instruction in the host's own address space is atomic with the host's.
void apply_updates(int socket) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (Update update; receive_one(socket, update) == Got::one;) {
    send_one(socket,
             update.word.size == 8 ? apply<std::uint64_t>(update) : apply<std::uint32_t>(update));
  }
}

} // namespace

Atomics atomics() {
  const char* const given = std::getenv("CARD_ATOMICS");
  const std::string_view value = given != nullptr ? given : "own";
  if (value == "coherent") {
    return Atomics::coherent;
  }
  strict::require(value == "own" || value == "none", "CARD_ATOMICS is not own, coherent or none");
  return value == "own" ? Atomics::own : Atomics::none;
}

Driver::Driver() : name_{random_name()} {
  // Yama lets only ancestors into a process's memory. Without Yama this fails, and is not needed.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::vector<Descriptor> ends;
  ends.push_back(listen_as(name_));
  ends.push_back(pair_with(control_));
  ends.push_back(pair_with(inbox_));
  if (atomics() == Atomics::coherent) {
    ends.push_back(pair_with(processor_));
  }
  process_ = spawn_card(std::move(ends));
  if (processor_) {
    processor_thread_ = std::thread{apply_updates, processor_.get()};
  }
}

Driver::~Driver() {
  shutdown(control_.get(), SHUT_RDWR); // closing would not do, if a forked child has a copy
  uninterrupted([this] { return waitpid(process_, nullptr, 0); });
  if (processor_) {
    shutdown(processor_.get(), SHUT_RDWR);
    processor_thread_.join();
  }
}

void Driver::tell(Exposure exposure) const {
  strict::require(send_one(control_.get(), exposure) &&
                      receive_one(control_.get(), exposure) == Got::one,
                  "the card's process has gone");
}

Descriptor connect_to(const Name& name) {
  Descriptor made{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const sockaddr_un address = socket_name(name);
  if (made &&
      connect(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) {
    const int error = errno;
    made = {};
    errno = error;
  }
  return made;
}

} // namespace card
