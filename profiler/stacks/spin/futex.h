// Threads that are in a futex call, or just back from one.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

// The word that the thread waits on, or 0 if the call is not a wait.
uint64_t futex_waited_on(const struct capture *capture);
// What the word has to hold for it to sleep.
uint32_t futex_expected_value(const struct capture *capture);
bool futex_has_timeout(const struct capture *capture);

// Whether a waiting thread, once woken, will try to take that word and otherwise wait again.
bool futex_is_lock(struct disassembly *disassembly, const struct capture *capture,
                   const struct trace *trace);
