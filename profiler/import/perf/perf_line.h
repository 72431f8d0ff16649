// Reads one line of `perf script`. A sample's first line has any of these fields, in this order:
//   COMM  PID/TID  [CPU]  FLAGS  TIME:  PERIOD  EVENT:  a frame, or a tracepoint's text
// and each frame is
//   ADDRESS  SYMBOL+0xOFFSET  (MODULE)
// Names may hold spaces, digits and brackets, so fields are told apart by their form and width.
#pragma once

#include "schema/rows.h"

// A part of the line. It is empty where the line lacks the field.
struct slice {
    const char *start;
    size_t length;
};

// Numbers that the line lacks are NONE.
struct perf_header {
    struct slice comm, event;
    int64_t pid, tid, period;
    int64_t time_ns; // Unix time, if perf recorded with a wall clock
    const char *rest;
};

struct perf_frame {
    uint64_t address;
    struct slice symbol, module;
};

// A switch from one thread to another, or with `previous_tid` NONE a wake-up.
struct perf_switch {
    int64_t previous_tid, next_tid;
    enum thread_state previous_state;
    struct slice next_comm;
};

bool perf_header_parse(const char *text, struct perf_header *header);
// A line of a stack.
bool perf_frame_parse(const char *text, struct perf_frame *frame);
// The frame of a sample with no stack, which stands among other fields in its first line.
bool perf_header_frame(const struct perf_header *header, struct perf_frame *frame);
// The text of sched_switch, and of sched_waking and its like, with or without libtraceevent's
// plugin.
bool perf_switch_parse(const char *text, struct perf_switch *change);
bool perf_wakeup_parse(const char *text, struct perf_switch *change);

bool slice_is(struct slice slice, const char *text);
