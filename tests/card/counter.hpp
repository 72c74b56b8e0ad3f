#pragma once

// The counts behind strict/card_counts.hpp, for the whole process.

#include "orders.hpp"

namespace card {

/// Where a post that is made now stands.
Depth next_depth();
void count_post(Order::Kind kind);
/// The process has read the completion of a post at `depth`, or an answer to it.
void count_return(Depth depth);

} // namespace card
