// What a feed delivers. Nothing here is tied to one way of hearing from the kernel.
#pragma once

#include "profiler/stacks/stacks.h"

// Each stream of records has buffers of its own, so that overload loses stacks and not the
// timeline.
enum stream {
    STREAM_TASKS,         // forks, exits, execs and mappings
    STREAM_SWITCHES,      // switch records and wake-ups; its hits have no registers or stack
    STREAM_PROBES,        // probe hits: a loss here is a loss of pauses
    STREAM_SAMPLES,       // clock samples
    STREAM_SWITCH_STACKS, // stacks at switch-out, and whatever else is frequent and can be spared
    STREAM_COUNT,
};

// Records of `stream` are missing from `span`. `count` is 0 if their number is not yet known.
struct gap {
    enum stream stream;
    struct span span;
    int64_t count;
};

enum record_type {
    RECORD_OTHER,
    RECORD_SAMPLE,
    RECORD_SWITCH_IN,
    RECORD_SLEEP,   // a switch out
    RECORD_PREEMPT, // a switch out of a thread that could run on
    RECORD_FORK,    // of a process or a thread
    RECORD_EXIT,
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_MAPPING,
    RECORD_KERNEL_CODE,
    RECORD_LOST, // a feed turns it into a gap
};

// One sample from the kernel. Everything is borrowed.
struct hit {
    struct capture capture;
    uint64_t period;    // the hook's, as the budget has lengthened it
    const uint8_t *raw; // a tracepoint's fields
    size_t raw_bytes;
};

// Everything is borrowed.
struct record {
    enum record_type type;
    uint64_t id; // one of its subscription's
    int64_t time_ns;
    pid_t pid, tid; // the thread that was running
    uint32_t cpu;
    union {
        struct hit hit;         // SAMPLE
        struct mapping mapping; // MAPPING
        uint64_t lost;          // LOST
        struct {                // FORK and EXIT; EXEC and RENAME have a name and no parent
            pid_t pid, tid, parent_pid, parent_tid;
            const char *name;
        } task;
        struct { // KERNEL_CODE
            uint64_t start;
            uint32_t size;
            bool is_gone;
            const char *name;
        } symbol;
    };
};

// Appends a record and all that it points to, in a multiple of 8 bytes, for a capture.
void record_pack(const struct record *record, GString *bytes);
// Reads one from `bytes` at `*offset`, and moves that past it. The record points into `bytes`.
// False at the end, or if it is malformed.
bool record_unpack(const GString *bytes, size_t *offset, struct record *record);
