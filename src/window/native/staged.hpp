#pragma once

// What the card cannot do in place, done at the origin with the card's help alone.
//
// An atomic that the card lacks reads the elements, combines them here and writes them back. Under
// `Atomicity::card_words` a compare-and-swap writes each word. Otherwise the origin holds the
// target's stripes meanwhile, as every rank does for those elements.

#include "window/native/destination.hpp"

namespace farside::detail {

/// Carries out any operation through buffers of its own, and returns once it is complete.
void stage(const Line& line, const Destination& destination, const Transfer& transfer);

} // namespace farside::detail
