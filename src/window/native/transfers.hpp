#pragma once

// Puts and gets as the back end's own writes and reads.

#include "window/native/destination.hpp"

namespace farside::detail {

/// Starts a put or a get of consecutive bytes.
void start_block(const Line& line, const Destination& destination, Action action,
                 std::uint64_t offset, std::span<std::byte> local, Purpose purpose,
                 transport::Tracker* tracker = nullptr);

/// Starts each piece of a put or a get.
void start_transfer(const Line& line, const Destination& destination, const Transfer& transfer,
                    Purpose purpose);

} // namespace farside::detail
