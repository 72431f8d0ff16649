// Locks that back off in a call which is too long to follow, such as a sleep.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

// Whether the call that returns to `pc` is in a loop that tries to take a lock and does little
// else. A worker that tries a queue's lock and rests when there is no work is not: it also comes to
// that call after it has had the lock. Reads a few thousand instructions at most.
bool retry_surrounds(struct disassembly *disassembly, uint64_t pc);
