// Reads the names of compiled functions from the heap of a live V8, by the layout that Node exports
// for debuggers (its v8dbg_ symbols). The heap changes meanwhile, so every object's type is
// checked.
#pragma once

#include "profiler/stacks/elf/binary.h"

#include <sys/types.h>

struct v8_heap;

// `binary` holds V8. NULL if it gives no layout that we can follow.
struct v8_heap *v8_heap_new(pid_t pid, struct binary *binary);
void v8_heap_free(struct v8_heap *heap);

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

// "JS:NAME SCRIPT:LINE:COLUMN", as in V8's perf map, for the caller to free. NULL unless the code
// is optimized, since nothing leads from other code to its function; and at times during a
// collection.
char *v8_heap_name(struct v8_heap *heap, struct v8_code *code);
