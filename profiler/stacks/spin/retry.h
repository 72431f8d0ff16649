// Locks that back off in a call which is too long to follow, such as a sleep.
#pragma once

#include "profiler/stacks/spin/listing.h"

// Whether the call that returns to `pc` is in a loop that tries to take a word and does little
// else.
bool retry_surrounds(struct listing *listing, uint64_t pc);
