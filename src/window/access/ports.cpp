#include "window/access/ports.hpp"

#include "window/functions/caller.hpp"

namespace farside::detail {

Port& Ports::of(transport::Worker& worker) {
  const std::scoped_lock lock{mutex_};
  Link* link = &first_;
  for (; &link->port.worker() != &worker; link = link->next) {
    if (link->next == nullptr) {
      link->owned_next = std::make_unique<Link>(parts(), worker);
      link->next = link->owned_next.get();
    }
  }
  return link->port;
}

void Ports::prepare_to_follow(int rank, const char* call) {
  parts().health.check_usable(call);
  FirstError errors;
  for_each([&](Port& port) {
    errors.run([&] {
      if (&port == &first()) {
        port.settle_natives(rank, call);
      } else {
        port.complete(rank, Completion::remote, call);
      }
    });
  });
  errors.rethrow();
}

void Ports::complete(int rank, const char* call, Completion completion) {
  parts().health.check_usable(call);
  FirstError errors;
  if (!are_calm()) {
    for_each([&](Port& port) { errors.run([&] { port.complete(rank, completion, call); }); });
  }
  full_fence();
  errors.rethrow();
  parts().health.check_alive(rank, call);
  parts().health.throw_kept();
}

void Ports::complete_all(const char* call) {
  parts().health.check_usable(call);
  FirstError errors;
  if (Hook* const hook = parts().hook.active()) {
    errors.run([&] { hook->before_completion(any_rank, Completion::remote); });
  }
  for_each([&](Port& port) {
    if (!port.is_calm()) {
      errors.run([&] { port.complete_all(Completion::remote, call); });
    }
  });
  errors.rethrow();
  parts().health.throw_kept();
}

void Ports::cancel() {
  const transport::ChoreBlock block; // a callback would only come here again
  if (Inspector* const checking = first().inspector()) {
    checking->cancel();
  }
  if (Caller* const caller = parts().caller) {
    caller->cancel();
  }
  for_each([](Port& port) { port.targets().cancel(); });
}

bool Ports::recall(int rank, std::uint64_t region) try {
  return persist([&] {
           return first().ask(rank, {Question::recall, region}, "detach");
         })
      .text.empty();
} catch (const Error& error) {
  // Closing the registration keeps a lost rank out. The caller itself notices a revocation.
  return !parts().health.is_revoked() && error.code() != ErrorCode::out_of_memory;
}

bool Ports::give_back(int rank, std::uint64_t region) {
  bool done = true;
  for_each([&](Port& port) { done &= port.give_back(rank, region); });
  return done;
}

} // namespace farside::detail
