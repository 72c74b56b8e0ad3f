#pragma once

// What every C call does: check its arguments, convert them, and turn an exception into a status.

#include "core/text.hpp"

#include <farside/c/base.h>
#include <farside/element.hpp>
#include <farside/operation.hpp>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

namespace farside::c {

/// Makes the exception that is being handled this thread's last error.
[[gnu::cold]] farside_status record_error() noexcept;

template <class Call> [[gnu::always_inline]] inline farside_status guarded(Call call) noexcept {
  try {
    call();
    return FARSIDE_OK;
  } catch (...) {
    return record_error();
  }
}

/// Runs a step of the caller's, and throws if it fails.
void run_step(farside_step step, void* argument);

template <class T> T* required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    fail(ErrorCode::invalid_argument, "the argument `", name, "` is null");
  }
  return pointer;
}

template <class T> std::span<T> array(T* first, std::size_t count, const char* name) {
  return {count != 0 ? required(first, name) : first, count};
}

/// Saturates, so that an overflow is refused as a size that does not fit.
inline std::size_t bytes_in(std::size_t count, std::size_t size) noexcept {
  return size != 0 && count > PTRDIFF_MAX / size ? PTRDIFF_MAX : count * size;
}
/// A null buffer counts as empty, which the C++ call then refuses, on every rank if it is
/// collective.
inline std::span<const std::byte> readable(const void* buffer, std::size_t bytes) noexcept {
  return {static_cast<const std::byte*>(buffer), buffer != nullptr ? bytes : 0};
}
inline std::span<std::byte> writable(void* buffer, std::size_t bytes) noexcept {
  return {static_cast<std::byte*>(buffer), buffer != nullptr ? bytes : 0};
}

/// A value that is out of range stays so in the narrower type.
template <class Enum> Enum saturated(int value) noexcept {
  return static_cast<Enum>(std::min(static_cast<unsigned>(value), 255U));
}

template <class From, class Convert> auto converted(std::span<From> from, Convert convert) {
  std::vector<std::invoke_result_t<Convert, From>> to(from.size());
  std::transform(from.begin(), from.end(), to.begin(), convert);
  return to;
}

/// Stores what `compute` returns, and calls it only if there is somewhere to store that.
template <class T, class Compute>
farside_status deliver(T* result, const char* name, Compute compute) noexcept {
  return guarded([&] {
    T& checked = *required(result, name);
    checked = compute();
  });
}

/// A new handle around what `make` returns, or null. `make` runs even if `handle` is null, since
/// other ranks may be waiting for it.
template <class Handle, class Make>
farside_status deliver_handle(Handle** handle, const char* name, Make make) {
  if (handle != nullptr) {
    *handle = nullptr;
  }
  return guarded([&] {
    auto object = make();
    Handle*& checked = *required(handle, name);
    checked = persist([&] { return new Handle{std::move(object)}; }); // the others have theirs
  });
}

/// The C++ enumerator with the same value.
template <auto last> decltype(last) enumerator(int value, const char* name) {
  if (value < 0 || value > static_cast<int>(last)) [[unlikely]] {
    fail(ErrorCode::invalid_argument, value, " is not a ", name);
  }
  return static_cast<decltype(last)>(value);
}

inline ElementType convert(farside_element_type type) {
  return enumerator<ElementType::complex_float128>(type, "farside_element_type");
}
inline Op convert(farside_op op) { return enumerator<Op::maxloc>(op, "farside_op"); }
inline Address convert(farside_address address) noexcept { return {address.rank, address.offset}; }

template <class Struct> std::size_t struct_size(const Struct* given, const char* name) {
  const std::size_t size = required(given, name)->struct_size;
  if (size <= sizeof(std::size_t)) { // such as the size of a pointer to it
    fail(ErrorCode::invalid_argument, "`", name, "` has a struct_size of ", size,
         "; set it to the struct's sizeof");
  }
  return size;
}

/// A struct that can grow, from a caller with an older or a newer header than the library's.
/// Such a struct never ends in padding, which a later version would read as a field.
template <class Struct> Struct read_struct(const Struct* given, const char* name) {
  const std::span bytes{reinterpret_cast<const std::byte*>(given), struct_size(given, name)};
  const std::size_t known = std::min(bytes.size(), sizeof(Struct));
  const auto unknown = bytes.subspan(known);
  if (std::any_of(unknown.begin(), unknown.end(), [](std::byte b) { return b != std::byte{}; })) {
    fail(ErrorCode::unsupported, "`", name, "` sets fields beyond the ", known,
         " bytes that this version of farside knows");
  }
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

} // namespace farside::c
