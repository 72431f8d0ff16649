// The records in a ring. All events on one ring share one of two layouts, so a record can be read
// without knowing which event wrote it.
#pragma once

#include "profiler/stacks/stacks.h"

#include <linux/perf_event.h>

#define LAYOUT_LIGHT                                                                               \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define LAYOUT_FULL                                                                                \
    (LAYOUT_LIGHT | PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |             \
     PERF_SAMPLE_STACK_USER)

#define RECORD_LIMIT_BYTES 65536

// One sample from the kernel. Everything is borrowed.
struct hit {
    struct capture capture;
    uint32_t cpu;
    uint64_t address;   // the data address of a fault or a breakpoint
    uint64_t period;    // the event's sample_period
    const uint8_t *raw; // a tracepoint's fields
    size_t raw_bytes;
};

// Pointers lead into the bytes that it was decoded from.
struct record {
    uint32_t type; // PERF_RECORD_*
    uint16_t misc;
    uint64_t id; // of the event that was opened, also when an inherited copy wrote it
    int64_t time_ns;
    pid_t pid, tid; // the thread that was running
    uint32_t cpu;
    union {
        struct hit hit;         // SAMPLE
        struct mapping mapping; // MMAP2
        uint64_t lost;          // LOST
        struct {                // FORK, EXIT and COMM
            pid_t pid, tid, parent_pid, parent_tid;
            const char *name;
        } task;
        struct { // KSYMBOL
            uint64_t start;
            uint32_t size;
            bool is_gone;
            const char *name;
        } symbol;
    };
};

// Decodes the record at `bytes`, which is 8-byte aligned. False if it is malformed or does not fit
// in `size`. A type that we do not use has only the common fields. Allocates nothing.
bool record_decode(const void *bytes, size_t size, uint64_t layout, struct record *record);

// Copies a decoded record to `to`, less the part of its stack that the kernel left unfilled.
// Returns the copy's size, which is at most the original's.
size_t record_copy(void *to, const void *bytes, const struct record *record);
