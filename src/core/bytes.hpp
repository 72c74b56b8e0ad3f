#pragma once

// Records that ranks exchange. All ranks of a job have one byte order. Writing and reading them
// outlasts a brief shortage of memory, since other ranks wait meanwhile.

#include "core/text.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace farside {

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

inline Bytes copy_bytes(ByteSpan bytes) {
  return persist([bytes] { return Bytes{bytes.begin(), bytes.end()}; });
}

/// The C++ library's hash has no seed, so ranks can compare these.
inline std::uint64_t digest_of(ByteSpan bytes) noexcept {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

class ByteWriter {
public:
  template <class T> ByteWriter& value(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return append(std::as_bytes(std::span{&value, 1}));
  }
  ByteWriter& bytes(ByteSpan bytes) { return value(std::uint64_t{bytes.size()}).append(bytes); }
  ByteWriter& string(std::string_view string) { return bytes(std::as_bytes(std::span{string})); }
  [[nodiscard]] std::size_t size() const noexcept { return out_.size(); }
  [[nodiscard]] Bytes take() noexcept { return std::move(out_); }

  /// Without their length.
  ByteWriter& append(ByteSpan bytes) {
    const std::size_t at = out_.size();
    persist([&] { out_.resize(at + bytes.size()); });
    if (!bytes.empty()) {
      std::memcpy(out_.data() + at, bytes.data(), bytes.size());
    }
    return *this;
  }

private:
  Bytes out_;
};

/// Throws `transport` if the record ends early.
class ByteReader {
public:
  explicit ByteReader(ByteSpan in) noexcept : in_{in} {}

  template <class T> T value() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, next(sizeof value).data(), sizeof value);
    return value;
  }
  ByteSpan bytes() { return next(value<std::uint64_t>()); }
  Bytes copy() { return copy_bytes(bytes()); }
  std::string string() {
    const ByteSpan span = bytes();
    return text(std::string_view{reinterpret_cast<const char*>(span.data()), span.size()});
  }
  [[nodiscard]] bool empty() const noexcept { return in_.empty(); }

private:
  ByteSpan next(std::size_t size) {
    if (size > in_.size()) {
      fail(ErrorCode::transport, "a record from another rank ends ", size - in_.size(),
           " bytes early");
    }
    const ByteSpan head = in_.first(size);
    in_ = in_.subspan(size);
    return head;
  }
  ByteSpan in_;
};

} // namespace farside
