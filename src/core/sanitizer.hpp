#pragma once

namespace farside {

/// ThreadSanitizer sees one process, and so misses an order between two threads that comes about
/// through another rank. Under it, the library repeats such orders within the process.
#if defined(__SANITIZE_THREAD__)
inline constexpr bool under_thread_sanitizer = true;
#elif defined(__has_feature)
inline constexpr bool under_thread_sanitizer = __has_feature(thread_sanitizer);
#else
inline constexpr bool under_thread_sanitizer = false;
#endif

} // namespace farside
