#include "window/functions/dispatcher.hpp"

#include "window/access/targets.hpp"

#include <cstring>

namespace farside::detail {
namespace {

using letters::Head;
using letters::Outcome;
using letters::Series;

/// Then the thread polls again. After many more, the progress thread would think the program gone.
constexpr int turns_per_chore = 2;
/// Results leave in pieces of about this size.
constexpr std::size_t longest_receipt = std::size_t{64} << 10;

/// The rank whose loss has caused it, or `no_rank`.
int loss_behind_current_exception(const team::Roster& roster) {
  try {
    throw;
  } catch (const Error& error) {
    const int rank = error.rank();
    return error.code() == ErrorCode::peer_failed && roster.has(rank) && roster.is_lost(rank)
               ? rank
               : no_rank;
  } catch (...) {
    return no_rank;
  }
}

/// Completes "rank 3 ".
std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return text("ran a remote function that failed: ", error.what());
  } catch (...) {
    return text("ran a remote function that threw an exception of unknown type");
  }
}

} // namespace

void Frame::reply(ByteSpan returned) const {
  if (returned.size() > longest_call) {
    fail(ErrorCode::limit_exceeded, "its result has ", returned.size(), " bytes, and the most is ",
         longest_call);
  }
  static_cast<ByteWriter*>(receipt)->value(Outcome::returned).bytes(returned);
}

void Frame::fail_record() {
  next = end;
  fail(ErrorCode::transport, "its arguments end early");
}

void Frame::fail_element(std::uint64_t offset, std::size_t alignment) {
  fail(ErrorCode::invalid_argument, "its element at offset ", offset,
       " lies outside the segment, or is not aligned to ", alignment, " bytes");
}

void Frame::fail_state() {
  fail(ErrorCode::invalid_argument,
       "WindowOptions::state is no pointer to the type that it asks for");
}

Dispatcher::Dispatcher(const FunctionTable& table, std::any state, Caller& caller,
                       const Segments& segments, const team::Courier& courier,
                       const Health& health) noexcept
    : table_{table}, state_{std::move(state)}, caller_{caller}, segments_{segments},
      courier_{courier}, health_{health} {}

void Dispatcher::start(std::weak_ptr<const void> window) {
  const std::scoped_lock lock{worker().lock};
  window_ = std::move(window);
  phase_ = Phase::open;
  schedule();
}

void Dispatcher::tick() {
  if (const std::unique_lock lock{worker().lock, std::try_to_lock}) {
    caller_.check_targets();
    schedule();
    if (worker().has_chores()) { // such as the callbacks of what was written off
      courier_.engine().hand_over(worker());
    }
  }
}

void Dispatcher::close() noexcept {
  caller_.cancel();
  std::unique_lock guard{worker().lock};
  phase_ = Phase::closed;
  for (Backoff backoff; is_running_;) {
    const Targets::Unlocked unlocked{guard};
    backoff.pause();
  }
  schedule();
}

bool Dispatcher::receive(std::uint64_t tag, Bytes letter) {
  if (tag / 2 >= courier_.roster().count() || letter.size() < sizeof(Head)) {
    return false;
  }
  const auto rank = static_cast<int>(tag / 2);
  if (tag == letters::tag(rank, true)) {
    if (!caller_.accept_receipt(rank, letter)) {
      return false;
    }
  } else {
    std::list<Bundle> arrived;
    persist([&] { arrived.push_back({rank, {}}); });
    std::list<Bundle>& queue =
        *persist([&] { return &queues_[load_word<Head>(letter.data()).generation]; });
    arrived.back().letter = std::move(letter);
    queue.splice(queue.end(), arrived);
  }
  schedule();
  return true;
}

Dispatcher::Queues::iterator Dispatcher::next_queue() noexcept {
  if (phase_ == Phase::starting || health_.is_revoked() || courier_.engine().is_stopped()) {
    return queues_.end();
  }
  return std::find_if(queues_.begin(), queues_.end(),
                      [this](const auto& queue) { return caller_.may_run(queue.first); });
}

void Dispatcher::schedule() noexcept {
  if (!hold_ && next_queue() != queues_.end()) {
    hold_ = window_.lock();
    worker().owe(*this);
    courier_.engine().hand_over(worker());
  }
}

void Dispatcher::run() noexcept {
  std::shared_ptr<const void> hold; // may be the last, and so goes after the lock
  std::unique_lock guard{worker().lock};
  for (int turn = 0;; ++turn) {
    const auto queue = next_queue();
    if (queue == queues_.end()) {
      hold = std::move(hold_);
      return;
    }
    if (turn == turns_per_chore) {
      worker().owe(*this);
      courier_.engine().hand_over(worker());
      return;
    }
    try {
      phase_ == Phase::open ? take_turn(guard, queue) : refuse(queue);
    } catch (const std::exception&) { // a receipt is lost, for which its caller would wait for ever
      is_running_ = false;
      queues_.clear();
      courier_.engine().server().starve();
    }
  }
}

void Dispatcher::refuse(Queues::iterator queue) {
  const Head refusal{queue->first, letters::refused};
  for (const Bundle& bundle : queue->second) {
    caller_.post(bundle.caller, true, std::as_bytes(std::span{&refusal, 1}));
  }
  queues_.erase(queue);
}

void Dispatcher::take_turn(std::unique_lock<BiasedLock>& guard, Queues::iterator queue) {
  Bundle& bundle = queue->second.front();
  ByteWriter out;
  out.value(Head{});
  is_running_ = true;
  {
    const Caller::Inside inside{caller_, queue->first};
    const Targets::Unlocked unlocked{guard};
    run_some(bundle, out);
  }
  is_running_ = false;

  const bool is_finished = bundle.done == bundle.letter.size();
  if (Bytes receipt = out.take(); is_finished || receipt.size() > sizeof(Head)) {
    const Head head{queue->first, is_finished ? bundle.letter.size() : 0};
    std::memcpy(receipt.data(), &head, sizeof head);
    caller_.post(bundle.caller, true, receipt);
  }
  if (is_finished) {
    queue->second.pop_front();
    if (queue->second.empty()) {
      queues_.erase(queue);
    }
  }
}

void Dispatcher::run_some(Bundle& bundle, ByteWriter& receipt) const {
  const std::size_t size = bundle.letter.size();
  while (bundle.done != size && receipt.size() < longest_receipt &&
         !caller_.must_pause().load(std::memory_order_relaxed)) {
    if (bundle.done == bundle.series_end) {
      ByteReader in{ByteSpan{bundle.letter}.subspan(bundle.done)};
      bundle.series = in.value<Series>();
      bundle.done += sizeof(Series);
      bundle.series_end =
          bundle.done + std::min<std::size_t>(bundle.series.bytes, size - bundle.done) / 8 * 8;
    }
    run_series(bundle, receipt);
  }
}

void Dispatcher::run_series(Bundle& bundle, ByteWriter& receipt) const {
  const FunctionTable::Entry entry = table_.find(bundle.series.function);
  const bool is_awaited = bundle.series.is_awaited != 0;
  const int rank = courier_.roster().rank;
  const std::byte* const letter = bundle.letter.data();
  Frame frame{.next = letter + bundle.done,
              .end = letter + bundle.series_end,
              .must_pause = &caller_.must_pause(),
              .segment = segments_.find(rank)->memory,
              .port = &caller_.port(),
              .state = &state_,
              .context = entry.context,
              .rank = rank,
              .caller = bundle.caller,
              .receipt = is_awaited ? &receipt : nullptr};
  std::string failure;
  int lost = no_rank;
  if (entry.runner == nullptr) {
    failure = text("does not know the remote function: has it loaded the library that has it, or "
                   "registered its name, and only once?");
    frame.next = frame.end;
  } else {
    try {
      entry.runner(frame);
    } catch (...) {
      failure = describe_current_exception();
      lost = loss_behind_current_exception(courier_.roster());
    }
  }
  bundle.done = static_cast<std::size_t>((is_awaited ? frame.end : frame.next) - letter);
  if (!failure.empty() && (is_awaited || !std::exchange(bundle.has_failed, true))) {
    receipt.value(is_awaited ? Outcome::failed : Outcome::failed_unawaited)
        .bytes(ByteWriter{}.value(lost).value(health_.revoker()).string(failure).take());
  }
}

} // namespace farside::detail
