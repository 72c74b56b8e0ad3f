#pragma once

#include "shmem/calls/call.hpp"
#include "shmem/job/job.hpp"

namespace farside::shmem {

/// A word of a PE that may be mapped here. Its calls return false unless they could do all by load
/// and store. They call nothing, so a routine that tries one first needs no stack frame, whose
/// stores would halve the cache misses that the processor can keep in flight.
template <class Word> class Neighbor : RawView {
public:
  Neighbor(const void* word, int pe, Call call) noexcept {
    const farside_shmem_context* const context =
        call.context == SHMEM_CTX_DEFAULT ? &default_context : call.context;
    if (context != nullptr && static_cast<unsigned>(pe) < context->size) [[likely]] {
      RawView::operator=(context->view);
      at_ = {context->pes == nullptr ? pe : context->pes[pe], usual_offset(word, sizeof(Word))};
    }
  }

  [[nodiscard]] bool try_put(Word value) const noexcept {
    return detail::put_direct(*port_, at_.rank, at_.offset, &value, sizeof value);
  }
  [[nodiscard]] bool try_get(void* result) const noexcept {
    return detail::get_direct(*port_, at_.rank, at_.offset, result, sizeof(Word));
  }
  /// `result` may be null.
  template <Op op> [[nodiscard]] bool try_update(Word value, void* result) const noexcept {
    if constexpr (detail::Combined<Word, op>) {
      return detail::access_direct(*port_, at_.rank, at_.offset, sizeof value,
                                   [&](const detail::DirectSegment& segment) {
                                     return detail::try_combine<op>(
                                         *segment.locked, segment.base + at_.offset, value, result);
                                   });
    } else {
      return try_fetch(op, element_type_of<Word>(), &value, result, at_);
    }
  }
  [[nodiscard]] bool try_swap(Word expected, Word value, void* result) const noexcept {
    return try_compare_swap(element_type_of<Word>(), &expected, &value, result, at_);
  }

private:
  Address at_{0, unusual}; ///< which lies in no segment
};

} // namespace farside::shmem
