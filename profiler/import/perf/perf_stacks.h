// Turns the frames that perf printed into stacks, and tells the runtime from them.
#pragma once

#include "profiler/import/perf/perf_line.h"
#include "profiler/runtimes/runtime.h"

enum { PERF_STACK_LIMIT = 16384 };

struct perf_stack {
    uint32_t id;                   // 0 for no frames
    const struct runtime *runtime; // that one of its frames belongs to, or NULL
    bool in_kernel, in_pause;
};

struct perf_stacks;

// Writes the native frame rules; a runtime's are written when it is first seen.
struct perf_stacks *perf_stacks_new(struct writer *writer);
void perf_stacks_free(struct perf_stacks *stacks);

// Adds the next frame outwards. False if that would make more than PERF_STACK_LIMIT.
bool perf_stacks_push(struct perf_stacks *stacks, const struct perf_frame *frame);
void perf_stacks_drop(struct perf_stacks *stacks);
// Ends the stack, and begins an empty one.
struct perf_stack perf_stacks_take(struct perf_stacks *stacks);
