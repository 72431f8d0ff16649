// Reads the names of functions from the heap of a live V8, by the layout that Node exports
// for debuggers (its v8dbg_ symbols). The heap changes meanwhile, so every object's type is
// checked.
#pragma once

#include "profiler/stacks/reader.h"

struct v8_heap;

// `symbols` are as for a struct frame_reader.
struct v8_heap *v8_heap_new(pid_t pid, const GArray *symbols);
void v8_heap_free(struct v8_heap *heap);
// As a struct frame_reader's. The rest is only for a heap that has none.
const char *v8_heap_obstacle(const struct v8_heap *heap);

// A word refers to an object by its address plus one, or holds an integer in its upper half.
static inline bool v8_is_object(uint64_t word)
{
    return word % sizeof word == 1 && word >> 47 == 0;
}

bool v8_heap_is_bytecode(const struct v8_heap *heap, uint64_t object);
// What a closure has in the place of its SharedFunctionInfo. One that has been moved still does.
uint64_t v8_heap_shared(const struct v8_heap *heap, uint64_t closure);
// The scope of a SharedFunctionInfo, if it is one, and has that bytecode; else 0.
uint64_t v8_heap_scope_if_runs(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode);
// "JS:NAME SCRIPT:LINE:COLUMN", as in V8's perf map, for the caller to free; or NULL.
char *v8_heap_shared_name(struct v8_heap *heap, uint64_t function);

#define V8_MARKS 3

struct v8_code {
    uint64_t start, end;  // of its instructions
    uint64_t description; // V8's Code object
    // Pairs of words on the way from it to its function, and their addresses. Its successor may
    // have some of them, and freed memory may keep others, but it is gone once any has changed.
    uint64_t marks[V8_MARKS][2], mark_addresses[V8_MARKS];
};

// Finds the code that holds `address`, by searching back from there for up to a page of the heap.
bool v8_heap_find_code(const struct v8_heap *heap, uint64_t address, struct v8_code *code);

// The name of its function. NULL unless the code is optimized, since nothing leads from other code
// to its function; and at times during a collection.
char *v8_heap_name(struct v8_heap *heap, struct v8_code *code);
