// Finds the user-mode frames of a capture. It follows each frame's cached rule through the stack
// copy, and where the copy ends, the kernel's chain of frame pointers for as long as that is sound.
#pragma once

#include "profiler/stacks/stacks.h"

struct unwind_dwarf;

// What became of the frame pointers of JIT code.
enum jit_outcome { JIT_ABSENT, JIT_FOLLOWED, JIT_BROKE };

struct unwinding {
    // The caller sets these.
    struct trace_frame *frames; // a frame's id is 0 if the cache has none
    size_t limit;               // at least 1

    // `unwind` sets these.
    size_t count;
    enum stack_mark mark;
    enum jit_outcome jit;
    size_t slow_frames; // how many of them libunwind had to step out of
    uint64_t missing;   // the address beyond the copy for want of which it was cut; or 0
    uint64_t entry_sp;  // as in struct trace
};

// `dwarf` takes the frames that a rule cannot express.
void unwind(struct unwind_dwarf *dwarf, const struct space *space, const struct capture *capture,
            struct unwinding *result);
