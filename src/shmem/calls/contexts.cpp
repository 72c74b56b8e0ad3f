#include "shmem/calls/contexts.hpp"

#include "shmem/calls/result.hpp"
#include "shmem/calls/setup.hpp"
#include "shmem/job/job.hpp"

namespace farside::shmem {
namespace {

/// Guards the `team` of all contexts, which one thread may search while another makes one.
std::mutex teams_contexts_mutex;

/// For the routines that do nothing on SHMEM_CTX_INVALID.
template <class Work> [[gnu::always_inline]] inline void if_valid(Call call, Work work) noexcept {
  if (call.context != SHMEM_CTX_INVALID) [[likely]] {
    or_end(
        call.name, [&]() __attribute__((always_inline)) {
          farside_shmem_context& context = context_of(call.context);
          work(context.size != 0 ? context : live_context_of(call.context));
        });
  }
}

} // namespace

int create_context(shmem_team_t team, long options, shmem_ctx_t* handle,
                   const char* call) noexcept {
  if (handle != nullptr) {
    *handle = SHMEM_CTX_INVALID;
  }
  return team == SHMEM_TEAM_INVALID ? 1 : or_status(call, [&] {
    shmem_ctx_t& result = result_at(handle);
    const farside_shmem_team& members = team_of(team);
    const Context native = job().runtime.context();
    const RawView view = job().heap.RawWindow::on(native);

    farside_shmem_context& context = context_handles().take();
    context.view = view;
    context.size = static_cast<unsigned>(members.team.value().size());
    context.pes = members.pes.empty() ? nullptr : members.pes.data();
    context.completes_stores = (options & SHMEM_CTX_NOSTORE) == 0;
    context.context = native;
    const std::scoped_lock lock{teams_contexts_mutex};
    context.team = team;
    result = &context;
  });
}

void destroy(Call call) noexcept {
  if (has_ended_at_exit()) {
    return;
  }
  if_valid(call, [](farside_shmem_context& context) {
    if (&context == &default_context) {
      fail(ErrorCode::invalid_argument, "the default context cannot be destroyed");
    }
    complete(context);
    context_handles().give_back(context);
  });
}

void destroy_contexts_of(farside_shmem_team& team, const char* call) {
  std::unique_lock lock{teams_contexts_mutex};
  const auto contexts =
      context_handles().those_that([&](auto& each) { return each.team == &team; });
  lock.unlock();
  for (farside_shmem_context* const context : contexts) {
    destroy({call, context});
  }
}

int tell_team(shmem_team_t* team, Call call) noexcept {
  const int status = or_status(call.name, [&] {
    result_at(team) = SHMEM_TEAM_INVALID;
    if (call.context != SHMEM_CTX_INVALID) {
      *team = live_context_of(call.context).team;
    }
  });
  return call.context == SHMEM_CTX_INVALID ? 1 : status;
}

void start_session(long options, Call call) noexcept {
  if_valid(call, [options](farside_shmem_context& context) {
    if ((options & SHMEM_CTX_SESSION_BATCH) != 0) {
      context.is_batching = true;
    }
  });
}

void stop_session(Call call) noexcept {
  if_valid(call, [](farside_shmem_context& context) {
    context.is_batching = false;
    context.view.send();
  });
}

void fence(Call call) noexcept {
  if_valid(call, [](const farside_shmem_context& context) { context.view.order_writes(); });
}

void quiet(Call call) noexcept {
  if_valid(call, [](const farside_shmem_context& context) { complete(context); });
}

void quiet(const int* pes, std::size_t count, Call call) noexcept {
  if_valid(call, [&](const farside_shmem_context& context) {
    if (pes == nullptr && count != 0) {
      fail(ErrorCode::invalid_argument, "the list of ", count, " PEs is a null pointer");
    }
    RawView::note_stores();
    for (const int pe : std::span{pes, count}) {
      context.view.flush(rank_of(context, pe));
    }
  });
}

} // namespace farside::shmem
