// What other sources ask the feed, to know whether the scheduler's programs stand in for them.
#pragma once

#define WAITS_OBJECT "waits"
// Totals, and a row for each long wait.
#define WAITS_HOOK                                                                                 \
    {                                                                                              \
        HOOK_PROGRAM, .object = WAITS_OBJECT                                                       \
    }
// And each has the thread's stack.
#define WAIT_PLACES_HOOK                                                                           \
    {                                                                                              \
        HOOK_PROGRAM, .object = WAITS_OBJECT, .program = "on_return"                               \
    }
// Waits for the kernel's locks are timed.
#define WAIT_LOCKS_HOOK                                                                            \
    {                                                                                              \
        HOOK_PROGRAM, .object = WAITS_OBJECT, .program = "on_lock_taken"                           \
    }
