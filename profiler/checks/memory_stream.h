// A buffer too large for the caches, which is read or written to move a known number of bytes.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct memory_stream_size {
    size_t bytes;
    size_t cache_bytes;  // the largest cache of the first CPU; 0 if sysfs does not say
    double cached_share; // the most of it that the caches may hold
};

// `spare_bytes` is as from memory_stream_spare_bytes, and only a part of it is taken.
struct memory_stream_size memory_stream_size_for(const char *sysfs, uint64_t spare_bytes);
// The memory that we may take before the machine or one of our cgroups runs out.
uint64_t memory_stream_spare_bytes(void);

// Its pages are all present. Free it with g_free.
uint64_t *memory_stream_new(size_t bytes, GError **error);
// Loads from each cache line, or stores to each, in whole passes for at least `length_ns`. Returns
// the bytes of all those lines.
double memory_stream_run(uint64_t *buffer, size_t bytes, bool stores, int64_t length_ns);
