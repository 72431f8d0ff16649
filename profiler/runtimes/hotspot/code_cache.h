// What HotSpot's code cache holds at an address: whose code it is, and how large its frame.
#pragma once

#include "profiler/runtimes/hotspot/blob.h"
#include "profiler/runtimes/hotspot/methods.h"

struct code_cache;

// `layout` and `methods` are borrowed.
struct code_cache *code_cache_new(const struct vm_layout *layout, struct methods *methods);
// Frees every blob and place that it has given out.
void code_cache_free(struct code_cache *cache);
size_t code_cache_count(const struct code_cache *cache);

// Whether the JVM has set that address aside for code.
bool code_cache_holds(struct code_cache *cache, uint64_t pc);

// NULL if there is no code there. Code is freed and replaced, so what is remembered is checked
// again once it is somewhat older than `time_ns`.
const struct place *code_cache_find(struct code_cache *cache, uint64_t pc, bool is_return,
                                    int64_t time_ns);
