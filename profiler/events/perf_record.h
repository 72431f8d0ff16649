// The records in a perf ring. All events on one ring share one of two layouts, so a record can be
// read without knowing which event wrote it.
#pragma once

#include "profiler/events/record.h"

#include <linux/perf_event.h>

#define LAYOUT_LIGHT                                                                               \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define LAYOUT_FULL                                                                                \
    (LAYOUT_LIGHT | PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |             \
     PERF_SAMPLE_STACK_USER)

#define RECORD_LIMIT_BYTES 65536

static inline uint64_t stream_layout(enum stream stream)
{
    return stream <= STREAM_SWITCHES ? LAYOUT_LIGHT : LAYOUT_FULL;
}

// Decodes the record at `bytes`, which is 8-byte aligned, and which it then points into. False if
// it is malformed or does not fit in `size`. Its id is that of the event that was opened, also when
// an inherited copy wrote it. Allocates nothing.
bool record_decode(const void *bytes, size_t size, uint64_t layout, struct record *record);

// Copies a decoded record to `to`, less the part of its stack that the kernel left unfilled.
// Returns the copy's size, which is at most the original's.
size_t record_copy(void *to, const void *bytes, const struct record *record);
