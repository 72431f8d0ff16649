// Recognises the locks whose waiters only read: those that joined a queue just before the loop.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

enum queue_kind {
    QUEUE_NONE,
    QUEUE_TICKET, // it waits for a word to equal the number that it drew
    QUEUE_NODE, // it swapped itself into a list, as in MCS and CLH locks, and has a word to itself
};

// How the code in the function that holds `function_pc` comes to test what `load` reads. Takes some
// tens of thousands of steps at most.
enum queue_kind queue_lock_at(struct disassembly *disassembly, uint64_t function_pc,
                              const struct instruction *load);
