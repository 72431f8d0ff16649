// Writes the Trace Event format, the JSON that Perfetto and chrome://tracing read, event by event.
#pragma once

#include "tools/render/values.h"

#include <stdio.h>

struct trace_events {
    FILE *out;
    int64_t origin_ns;
    size_t count;     // of the events so far
    int64_t spare_id; // private
};

// A row of the viewer: a thread, or something that is drawn like one.
struct trace_track {
    int64_t pid, tid;
};

// Times are written since `origin_ns`. Each function here takes over its JSON argument.
struct trace_events trace_events_begin(FILE *out, int64_t origin_ns, json_t *about);
void trace_events_end(struct trace_events *events);

// A `pid` or `tid` of NONE is given a number that the kernel never uses.
int64_t trace_events_process(struct trace_events *events, int64_t pid, const char *name);
struct trace_track trace_events_track(struct trace_events *events, int64_t pid, int64_t tid,
                                      const char *name);

// A track's slices nest or are disjoint, and the outer comes first. An empty span is an instant.
// `details` may be NULL, and its members that are null are left out.
void trace_events_slice(struct trace_events *events, struct trace_track track, const char *name,
                        struct span span, json_t *details);

// The counter has this value from `time_ns` until its next.
void trace_events_counter(struct trace_events *events, int64_t pid, const char *name,
                          int64_t time_ns, double value);
