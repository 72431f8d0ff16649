// A recording's rows grouped by thread and by process, so that looking at one costs nothing for the
// others. Building it takes one pass over the rows, and four bytes for each.
#pragma once

#include "schema/recording.h"

// Positions in one of the recording's arrays, rising, and so in time order.
struct rows {
    const uint32_t *at;
    size_t count;
};

struct thread_rows {
    struct rows clock_samples; // of the clock_events
    struct rows other_samples;
    struct rows transitions, thread_times, stalls;
};

struct process_rows {
    struct rows threads, pauses;
    int64_t sampled_ns; // the weight of its clock samples in the range
};

struct row_index {
    const struct recording *recording;
    struct thread_rows *threads;    // by thread id
    struct process_rows *processes; // by process id
    bool *clock_events;             // by event id: its samples stand for time on a CPU, in ns
    GPtrArray *blocks;              // private
};

struct row_index *row_index_new(const struct recording *recording);
void row_index_free(struct row_index *index);
typedef struct row_index RowIndex;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowIndex, row_index_free)

// The first of `samples` that is stamped at or after `time_ns`, or their count. O(log n).
size_t row_index_seek(const struct recording *recording, struct rows samples, int64_t time_ns);
