#include "shmem/calls/atomics.hpp"

#include "shmem/calls/neighbor.hpp"
#include "shmem/job/executable.hpp"

#include <cstring>

namespace farside::shmem {
namespace {

/// Calls `use` with the context's view and the word's address.
template <class Word, class Use>
void on_word(const void* dest, int pe, Call call, Use use) noexcept {
  or_end(call.name, [&] {
    const farside_shmem_context& context = context_of(call.context);
    use(context.view,
        Address{rank_of(context, pe), aligned_offset_of(dest, sizeof(Word), sizeof(Word))});
  });
}

// What a Neighbor cannot do. These stay apart from the routines that try one first.

template <Op op, class Word>
[[gnu::noinline, gnu::flatten]] void update_far(const void* dest, Word value, int pe,
                                                Call call) noexcept {
  on_word<Word>(dest, pe, call, [&](const RawView& view, Address at) {
    view.accumulate(op, element_type_of<Word>(), &value, 1, at);
  });
}

template <Op op, class Word>
[[gnu::noinline, gnu::flatten]] void start_fetch(void* result, const void* dest, Word value, int pe,
                                                 Call call) noexcept {
  if (op == Op::no_op && usual_offset(dest, sizeof(Word)) == unusual && result != nullptr &&
      is_constant(dest, sizeof(Word))) [[unlikely]] {
    or_end(call.name, [&] { (void)rank_of(context_of(call.context), pe); });
    std::memcpy(result, dest, sizeof(Word));
    return;
  }
  on_word<Word>(dest, pe, call, [&](const RawView& view, Address at) {
    view.get_accumulate(op, element_type_of<Word>(), &value, result, 1, at);
  });
}

template <class Word>
[[gnu::noinline]] void start_swap(void* result, void* dest, Word expected, Word value, int pe,
                                  Call call) noexcept {
  on_word<Word>(dest, pe, call, [&](const RawView& view, Address at) {
    view.start_compare_swap(element_type_of<Word>(), &expected, &value, result, at);
  });
}

/// Waits for the result of `start`, which is one of those two.
template <class Word, auto start, class... Arguments>
[[gnu::noinline]] Word await(int pe, Call call, Arguments... arguments) noexcept {
  Word result = 0;
  start(&result, arguments..., pe, call);
  or_end(call.name, [&] {
    const farside_shmem_context& context = context_of(call.context);
    context.view.flush_local(rank_of(context, pe));
  });
  return result;
}

template <Op op, class Word>
bool fetch_near(void* result, const void* dest, Word value, int pe, Call call) noexcept {
  if constexpr (op == Op::no_op) {
    detail::full_fence(); // shmem_fence orders this atomic too, though it is a plain load
  }
  return result != nullptr && Neighbor<Word>{dest, pe, call}.template try_update<op>(value, result);
}

} // namespace

template <Op op, class Word>
[[gnu::flatten]] void Atomic<op, Word>::update(const void* dest, Word value, int pe,
                                               Call call) noexcept {
  if (!Neighbor<Word>{dest, pe, call}.template try_update<op>(value, nullptr)) {
    update_far<op>(dest, value, pe, call);
  }
}

template <Op op, class Word>
[[gnu::flatten]] Word Atomic<op, Word>::fetch(const void* dest, Word value, int pe,
                                              Call call) noexcept {
  Word old = 0;
  return fetch_near<op>(&old, dest, value, pe, call)
             ? old
             : await<Word, start_fetch<op, Word>>(pe, call, dest, value);
}

template <Op op, class Word>
[[gnu::flatten]] void Atomic<op, Word>::fetch_nbi(void* result, const void* dest, Word value,
                                                  int pe, Call call) noexcept {
  if (!fetch_near<op>(result, dest, value, pe, call)) {
    start_fetch<op>(result, dest, value, pe, call);
  }
}

template <class Word>
[[gnu::flatten]] Word Swap<Word>::fetch(void* dest, Word expected, Word value, int pe,
                                        Call call) noexcept {
  Word old = 0;
  return Neighbor<Word>{dest, pe, call}.try_swap(expected, value, &old)
             ? old
             : await<Word, start_swap<Word>>(pe, call, dest, expected, value);
}

template <class Word>
void Swap<Word>::fetch_nbi(void* result, void* dest, Word expected, Word value, int pe,
                           Call call) noexcept {
  start_swap(result, dest, expected, value, pe, call);
}

#define FARSIDE_ATOMICS_ON(Word) \
  template struct Atomic<Op::sum, Word>; \
  template struct Atomic<Op::bit_and, Word>; \
  template struct Atomic<Op::bit_or, Word>; \
  template struct Atomic<Op::bit_xor, Word>; \
  template struct Atomic<Op::replace, Word>; \
  template struct Atomic<Op::no_op, Word>; \
  template struct Swap<Word>
FARSIDE_ATOMICS_ON(std::uint32_t);
FARSIDE_ATOMICS_ON(std::uint64_t);
#undef FARSIDE_ATOMICS_ON

} // namespace farside::shmem
