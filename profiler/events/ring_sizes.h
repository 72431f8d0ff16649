// How large each stream's rings should be.
#pragma once

#include "profiler/events/record.h"

// Fills in the bytes of each stream's ring on one CPU, which are powers of two. `sample_bytes` is
// the size of a record with a stack, and a CPU makes `rate_hz` of them.
void ring_sizes_choose(size_t bytes[STREAM_COUNT], size_t sample_bytes, size_t rate_hz,
                       size_t cpus);

// Below this a ring is of no use.
size_t ring_sizes_least(enum stream stream);
