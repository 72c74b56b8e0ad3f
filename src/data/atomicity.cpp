#include "data/atomicity.hpp"

#include "core/sanitizer.hpp"
#include "core/spin.hpp"
#include "data/kernels.hpp"
#include "memory/file_handle.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace farside {
namespace {

constexpr std::uint64_t stripe_bytes = std::uint64_t{32} << 10;
/// Up to here, one instruction for each element is cheaper than giving up lock-free atomics.
constexpr std::uint64_t few_elements = 4;

/// Holds the lock of at most one stripe. An element belongs to the stripe of its first byte.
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
    auto* wanted = &control_.stripes[offset / stripe_bytes % control_.stripes.size()].holder;
    if (wanted == held_) {
      return;
    }
    release();
    const ProcessId self = own_process();
    ProcessId holder = ProcessId::none;
    for (Backoff backoff; !wanted->compare_exchange_weak(holder, self);) {
      // The next exchange takes the lock over from a holder that died with it.
      while (holder != ProcessId::none && !(backoff.pause() && has_ended(holder))) {
        holder = wanted->load(std::memory_order_relaxed);
      }
    }
    held_ = wanted;
  }

private:
  void release() noexcept {
    if (held_ != nullptr) {
      held_->store(ProcessId::none, std::memory_order_release);
    }
  }

  AtomicControl& control_;
  std::atomic<ProcessId>* held_ = nullptr;
};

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
      : kernel_{kernel_for(type, op)}, size_{size_of(type)}, adds_{op == Op::sum &&
                                                                   detail::is_integer(type)},
        source_{op == Op::no_op ? nullptr : source}, result_{result} {}

  void with_instructions(std::byte* target, std::size_t bytes) noexcept {
    visit_word(size_, [&]<class Word>(Word) {
      for (std::size_t done = 0; done < bytes; done += sizeof(Word)) {
        const Word old = apply(std::atomic_ref{*reinterpret_cast<Word*>(target + done)});
        advance(&old, sizeof old);
      }
    });
  }

  void plainly(std::byte* target, std::size_t bytes) noexcept {
    const std::byte* const source = source_;
    advance(target, bytes);
    kernel_(target, source, bytes >> std::countr_zero(size_));
  }

private:
  template <class Word> [[nodiscard]] Word apply(std::atomic_ref<Word> word) const noexcept {
    if (adds_) {
      return word.fetch_add(detail::load_word<Word>(source_));
    }
    Word old = word.load();
    for (Word next; source_ != nullptr;) {
      next = old;
      kernel_(reinterpret_cast<std::byte*>(&next), source_, 1);
      if (word.compare_exchange_weak(old, next)) {
        break;
      }
    }
    return old;
  }

  void advance(const void* old, std::size_t bytes) noexcept {
    if (result_ != nullptr) {
      std::memmove(result_, old, bytes);
      result_ += bytes;
    }
    if (source_ != nullptr) {
      source_ += bytes;
    }
  }

  Kernel kernel_;
  std::size_t size_;
  bool adds_;
  const std::byte* source_;
  std::byte* result_;
};

bool has_switched(const std::atomic<std::uint32_t>& mode) noexcept {
  const bool switched = mode.load(std::memory_order_acquire) == AtomicControl::switched;
  if constexpr (under_thread_sanitizer) {
    show_order_with_own_announcers();
  }
  return switched;
}

} // namespace

void AtomicDomain::update(std::byte* first, const Run& run, ElementType type, Op op,
                          const std::byte* source, std::byte* result) const noexcept {
  const std::size_t size = size_of(type);
  std::array<std::byte, 32> operand;
  if (source == result && source != nullptr && run.bytes() <= operand.size()) {
    source = static_cast<std::byte*>(std::memcpy(operand.data(), source, run.bytes()));
  }
  Update update{type, op, source, result};

  if (run.bytes() > few_elements * size) {
    switch_to_locks();
  } else if (run.count == 1 && is_word(first, size)) {
    if (detail::announcement == nullptr) {
      claim_announcement();
    }
    if (detail::lock_free<std::uint8_t>(mode(), first, [&](auto /*first_byte*/) {
          update.with_instructions(first, run.length);
        })) {
      return;
    }
  }

  // Until the switch is through, others may still use instructions without the lock. They never
  // do on a wide or misaligned element.
  const bool alone = has_switched(mode());
  StripeGuard guard{*control_};
  for (std::uint64_t block = 0; block < run.count; ++block) {
    const std::int64_t shift = static_cast<std::int64_t>(block) * run.stride;
    std::byte* target = first + shift;
    auto offset = static_cast<std::uint64_t>(run.offset + shift);
    for (std::uint64_t left = run.length; left != 0;) {
      const std::uint64_t in_stripe = stripe_bytes - offset % stripe_bytes;
      const std::uint64_t bytes = std::min(left, (in_stripe + size - 1) & ~(size - 1));
      guard.cover(offset);
      if (alone || !is_word(target, size)) {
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
    Word old = detail::load_word<Word>(expected);
    StripeGuard guard{*control_};
    guard.cover(offset);
    if (!has_switched(mode()) && is_word(target, sizeof old)) {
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

void AtomicDomain::switch_to_locks() const noexcept {
  std::uint32_t seen = control_->mode.load(std::memory_order_acquire);
  if (seen == AtomicControl::switched || control_->shared_with_card) {
    return;
  }
  // Any number of threads may do this at once, so none depends on another that might die.
  seen = AtomicControl::lock_free;
  control_->mode.compare_exchange_strong(seen, AtomicControl::switching);
  if (fence_all_announcers()) {
    for (const Neighbor* neighbor : neighbors_) {
      neighbor->wait_until_quiet();
    }
    control_->mode.store(AtomicControl::switched, std::memory_order_release);
  }
}

} // namespace farside
