#pragma once

#include "core/text.hpp"

namespace farside::shmem {

/// Where a routine is to store something.
template <class T> T& result_at(T* pointer) {
  if (pointer == nullptr) {
    fail(ErrorCode::invalid_argument, "the pointer for its result is null");
  }
  return *pointer;
}

} // namespace farside::shmem
