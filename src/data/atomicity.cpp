#include "data/atomicity.hpp"

#include "core/sanitizer.hpp"
#include "core/spin.hpp"
#include "data/kernels.hpp"
#include "data/store.hpp"
#include "memory/file_handle.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace farside {
namespace {

constexpr std::uint64_t stripe_bytes = std::uint64_t{32} << 10;
/// Up to here, an update counts as single.
constexpr std::uint64_t few_elements = 4;
constexpr std::uint32_t full_credit = 2 * AtomicControl::credit_to_switch;
/// Scattered elements that one announcement, or one hold of all stripes, covers.
constexpr std::size_t elements_per_turn = 4096;

void acquire(AtomicControl::Stripe& stripe) noexcept {
  const ProcessId self = own_process();
  ProcessId holder = ProcessId::none;
  for (Backoff backoff; !stripe.holder.compare_exchange_weak(holder, self);) {
    // The next exchange takes the lock over from a holder that died with it.
    while (holder != ProcessId::none && !(backoff.pause() && has_ended(holder))) {
      holder = stripe.holder.load(std::memory_order_relaxed);
    }
  }
}

/// Holds the lock of one stripe, of all, or of none. An element belongs to the stripe of its first
/// byte. Nobody who holds just one waits for another, and all are taken in order.
class StripeGuard {
public:
  explicit StripeGuard(AtomicControl& control) noexcept : control_{control} {}
  StripeGuard(const StripeGuard&) = delete;
  StripeGuard& operator=(const StripeGuard&) = delete;
  ~StripeGuard() {
    release();
    detail::has_unfenced_stores = true;
  }

  void cover(std::uint64_t offset) noexcept {
    hold({&control_.stripes[offset / stripe_bytes % control_.stripes.size()], 1});
  }
  void cover_all() noexcept { hold(control_.stripes); }

  /// Whether nobody uses instructions on what it covers. That holds until it covers something else.
  [[nodiscard]] bool is_alone() const noexcept { return alone_; }

private:
  void hold(std::span<AtomicControl::Stripe> wanted) noexcept {
    if (wanted.data() == held_.data() && wanted.size() == held_.size()) {
      return;
    }
    release();
    std::for_each(wanted.begin(), wanted.end(), acquire);
    held_ = wanted;
    alone_ = control_.mode.load(std::memory_order_acquire) == AtomicControl::switched;
    if constexpr (under_thread_sanitizer) {
      show_order_with_own_announcers();
    }
  }

  void release() noexcept {
    if constexpr (under_thread_sanitizer) { // it would not see another process switch back
      control_.mode.fetch_add(0, std::memory_order_release);
    }
    for (AtomicControl::Stripe& stripe : held_) {
      stripe.holder.store(ProcessId::none, std::memory_order_release);
    }
  }

  AtomicControl& control_;
  std::span<AtomicControl::Stripe> held_;
  bool alone_ = false;
};

/// Runs `work`, which uses instructions alone, if the segment is lock-free.
template <class Work>
[[gnu::always_inline]] inline bool while_lock_free(const AtomicControl& control,
                                                   Work work) noexcept {
  if (detail::announcement == nullptr) [[unlikely]] {
    claim_announcement();
  }
  std::byte any{};
  return detail::lock_free<std::uint8_t>(control.mode, &any, [&](auto /*any*/) { work(); });
}

template <class Visit> decltype(auto) visit_word(std::size_t bytes, Visit visit) noexcept {
  switch (bytes) {
  case 1: return visit(std::uint8_t{});
  case 2: return visit(std::uint16_t{});
  case 4: return visit(std::uint32_t{});
  default: return visit(std::uint64_t{});
  }
}

/// Element sizes are powers of two.
bool is_word(const std::byte* target, std::size_t bytes) noexcept {
  return bytes <= 8 && (reinterpret_cast<std::uintptr_t>(target) & (bytes - 1)) == 0;
}

/// One update of consecutive elements, from packed operands that it steps through.
class Update {
public:
  Update(ElementType type, Op op, const std::byte* source, std::byte* result) noexcept
      : type_{type}, op_{op}, size_{size_of(type)}, source_{op == Op::no_op ? nullptr : source},
        result_{result} {}

  void with_instructions(std::byte* target, std::size_t bytes) noexcept {
    const auto apply = element_kernels_for(type_, op_).atomically;
    for (std::size_t done = 0; done < bytes; done += size_) {
      apply(target + done, source_, result_);
      advance(size_);
    }
  }

  void plainly(std::byte* target, std::size_t bytes) noexcept {
    if (result_ != nullptr) {
      std::memmove(result_, target, bytes);
    }
    kernel_for(type_, op_)(target, source_, bytes >> std::countr_zero(size_));
    advance(bytes);
  }

private:
  void advance(std::size_t bytes) noexcept {
    result_ += result_ != nullptr ? bytes : 0;
    source_ += source_ != nullptr ? bytes : 0;
  }

  ElementType type_;
  Op op_;
  std::size_t size_;
  const std::byte* source_;
  std::byte* result_;
};

void copy_scattered(Action action, std::byte* base, const Scattered elements) noexcept {
  with_usual_size(
      elements.size, [&](auto size) __attribute__((always_inline)) {
        if (action == Action::put) {
          detail::has_unfenced_stores = true;
          for (std::size_t i = 0; i != elements.count; ++i) {
            store_element(elements.target_of(base, i),
                          elements.source + elements.position(i) * elements.operand_stride, size);
          }
        } else {
          for (std::size_t i = 0; i != elements.count; ++i) {
            std::memmove(elements.result + elements.position(i) * size, elements.target_of(base, i),
                         size);
          }
        }
      });
}

} // namespace

void AtomicDomain::update(std::byte* first, const Run& run, ElementType type, Op op,
                          const std::byte* source, std::byte* result) const noexcept {
  const std::size_t size = size_of(type);
  const bool is_done = run.bytes() != size
                           ? try_short_bulk(first, run, size, type, op, source, result)
                           : is_word(first, size) && while_lock_free(*control_, [&] {
                               element_kernels_for(type, op).atomically(first, source, result);
                             });
  if (!is_done) {
    update_under_locks(first, run, type, op, source, result);
  }
}

[[gnu::always_inline]] inline bool AtomicDomain::try_short_bulk(std::byte* first, const Run& run,
                                                                std::size_t size, ElementType type,
                                                                Op op, const std::byte* source,
                                                                std::byte* result) const noexcept {
  const auto offset = static_cast<std::uint64_t>(run.offset);
  if (run.count != 1 || run.length <= few_elements * size ||
      run.length > stripe_bytes - offset % stripe_bytes || source == result ||
      control_->credit.load(std::memory_order_relaxed) < full_credit) {
    return false;
  }
  StripeGuard guard{*control_};
  guard.cover(offset);
  if (guard.is_alone()) {
    if (result != nullptr) {
      std::memmove(result, first, run.length);
    }
    kernel_for(type, op)(first, source, run.length >> std::countr_zero(size));
  }
  return guard.is_alone();
}

void AtomicDomain::update_under_locks(std::byte* first, const Run& run, ElementType type, Op op,
                                      const std::byte* source, std::byte* result) const noexcept {
  const std::size_t size = size_of(type);
  std::array<std::byte, 32> operand;
  if (source == result && source != nullptr && run.bytes() <= operand.size()) {
    source = static_cast<std::byte*>(std::memcpy(operand.data(), source, run.bytes()));
  }
  Update update{type, op, source, result};

  if (is_word(first, size)) { // nobody uses instructions on a wide or misaligned element
    if (run.bytes() > few_elements * size) {
      note_bulk(run.bytes() / size);
    } else if (run.count == 1 &&
               while_lock_free(*control_, [&] { update.with_instructions(first, run.length); })) {
      return;
    } else {
      note_single();
    }
  }

  StripeGuard guard{*control_};
  for (std::uint64_t block = 0; block < run.count; ++block) {
    const std::int64_t shift = static_cast<std::int64_t>(block) * run.stride;
    std::byte* target = first + shift;
    auto offset = static_cast<std::uint64_t>(run.offset + shift);
    for (std::uint64_t left = run.length; left != 0;) {
      const std::uint64_t in_stripe = stripe_bytes - offset % stripe_bytes;
      const std::uint64_t bytes = std::min(left, (in_stripe + size - 1) & ~(size - 1));
      guard.cover(offset);
      if (guard.is_alone() || !is_word(target, size)) {
        update.plainly(target, bytes);
      } else {
        update.with_instructions(target, bytes);
      }
      target += bytes;
      offset += bytes;
      left -= bytes;
    }
  }
}

void AtomicDomain::scatter(Action action, std::byte* base, const Scattered& elements,
                           ElementType type, Op op, bool is_bulk) const noexcept {
  if (action == Action::put || action == Action::get) {
    return copy_scattered(action, base, elements);
  }
  if (action == Action::compare_swap || elements.count <= few_elements) {
    for (std::size_t i = 0; i != elements.count; ++i) {
      std::byte* const target = elements.target_of(base, i);
      if (action == Action::compare_swap) {
        compare_swap(target, elements.offset(i), elements.size, elements.expected_of(i),
                     elements.source_of(i), elements.result_of(i));
      } else {
        update(target, {static_cast<std::int64_t>(elements.offset(i)), elements.size}, type, op,
               elements.source_of(i), elements.result_of(i));
      }
    }
    return;
  }
  if (is_bulk && elements.size <= 8) {
    note_bulk(elements.count);
  }
  for (Scattered rest = elements; rest.count != 0;) {
    Scattered turn = rest.first(elements_per_turn);
    turn.operand_stride = turn.source != nullptr ? turn.operand_stride : 0;
    update_scattered(base, turn, type, op);
    rest.skip(turn.count);
  }
}

void AtomicDomain::update_scattered(std::byte* base, Scattered elements, ElementType type,
                                    Op op) const noexcept {
  const ElementKernels& kernels = element_kernels_for(type, op);
  const auto use_instructions = [&] {
    elements.skip(elements.size <= 8 ? kernels.each_atomically(base, elements) : 0);
  };
  if (while_lock_free(*control_, use_instructions) && elements.count == 0) {
    return;
  }
  StripeGuard guard{*control_};
  guard.cover_all();
  if (guard.is_alone() || elements.size > 8) {
    return kernels.plainly(base, elements);
  }
  for (use_instructions(); elements.count != 0; use_instructions()) {
    kernels.plainly(base, elements.first(1));
    elements.skip(1);
  }
}

void AtomicDomain::compare_swap(std::byte* target, std::uint64_t offset, std::size_t bytes,
                                const std::byte* expected, const std::byte* desired,
                                std::byte* result) const noexcept {
  if (detail::announcement == nullptr) {
    claim_announcement();
  }
  visit_word(bytes, [&]<class Word>(Word) {
    if (detail::try_compare_swap<Word>(mode(), target, expected, desired, result)) {
      return;
    }
    note_single();
    Word old = detail::load_word<Word>(expected);
    StripeGuard guard{*control_};
    guard.cover(offset);
    if (!guard.is_alone() && is_word(target, sizeof old)) {
      std::atomic_ref{*reinterpret_cast<Word*>(target)}.compare_exchange_strong(
          old, detail::load_word<Word>(desired));
    } else if (const Word found = detail::load_word<Word>(target); found == old) {
      std::memmove(target, desired, sizeof old);
    } else {
      old = found;
    }
    std::memcpy(result, &old, sizeof old);
  });
}

void AtomicDomain::note_bulk(std::uint64_t elements) const noexcept {
  const std::uint32_t before = control_->credit.load(std::memory_order_relaxed);
  const auto credit =
      static_cast<std::uint32_t>(std::min(before + elements, std::uint64_t{full_credit}));
  if (credit != before) {
    control_->credit.store(credit, std::memory_order_relaxed);
  }
  if (credit >= AtomicControl::credit_to_switch) {
    switch_to_locks();
  }
}

void AtomicDomain::note_single() const noexcept {
  if (mode().load(std::memory_order_relaxed) != AtomicControl::switched) {
    return;
  }
  if (const std::uint32_t credit = control_->credit.load(std::memory_order_relaxed);
      credit >= AtomicControl::cost_of_single) {
    control_->credit.store(credit - AtomicControl::cost_of_single, std::memory_order_relaxed);
    return;
  }
  StripeGuard guard{*control_};
  guard.cover_all();
  if (guard.is_alone()) {
    control_->mode.store(AtomicControl::lock_free, std::memory_order_release);
  }
}

void AtomicDomain::switch_to_locks() const noexcept {
  std::uint32_t mark = control_->mode.load(std::memory_order_acquire);
  if (mark == AtomicControl::switched || control_->shared_with_card) {
    return;
  }
  // Any number of threads may do this at once, so none depends on another that might die. One that
  // is slow must not finish a later switch, which it has not waited for: hence the new mark.
  if (const std::uint32_t fresh = control_->switches.fetch_add(2) + 1;
      mark == AtomicControl::lock_free && control_->mode.compare_exchange_strong(mark, fresh)) {
    mark = fresh;
  }
  if (mark != AtomicControl::switched && fence_all_announcers()) {
    for (const Neighbor* neighbor : neighbors_) {
      neighbor->wait_until_quiet();
    }
    control_->mode.compare_exchange_strong(mark, AtomicControl::switched);
  }
}

} // namespace farside
