// A recording's rows grouped by thread and by process, so that looking at one costs nothing for the
// others. Building it is linear in the rows, and takes four bytes for each list that a row is in.
#pragma once

#include "schema/recording.h"

// Positions in one of the recording's arrays, rising, and so in time order.
struct rows {
    const uint32_t *at;
    size_t count;
};

// One thread's rows lie far apart, so a walk through them would wait for memory at each. These two
// give the row at `i`, and ask for a later one meanwhile.
enum { ROWS_AHEAD = 12 };

static inline const struct sample *row_index_sample(const struct recording *recording,
                                                    struct rows rows, size_t i)
{
    __builtin_prefetch(&recording->samples[rows.at[MIN(i + ROWS_AHEAD, rows.count - 1)]]);
    return &recording->samples[rows.at[i]];
}

static inline const struct long_wait *row_index_long_wait(const struct recording *recording,
                                                          struct rows rows, size_t i)
{
    const struct long_wait *later =
        &recording->long_waits[rows.at[MIN(i + ROWS_AHEAD, rows.count - 1)]];
    __builtin_prefetch(later);
    __builtin_prefetch((const char *)(later + 1) - 1);
    return &recording->long_waits[rows.at[i]];
}

struct thread_rows {
    struct rows clock_samples; // of the clock_events
    struct rows other_samples;
    struct rows transitions, long_waits, lock_waits, thread_times, stalls;
};

// Those of process 0 are the rows that name no process. For coverage, that means every process.
struct process_rows {
    struct rows samples; // of all its threads and events
    struct rows threads, pauses, throttles, processors, coverage;
    int64_t sampled_ns; // the weight of its clock samples in the range
};

struct row_index {
    const struct recording *recording;
    struct thread_rows *threads;    // by thread id
    struct process_rows *processes; // by process id
    bool *clock_events;             // by event id: its samples stand for time on a CPU, in ns
    GArray *lost_until; // private: for each loss, a span that ends with the latest so far
    GArray *common_coverage[SOURCE_COUNT]; // private: likewise, for the rows of every process
    GPtrArray *blocks;                     // private
};

// Borrows the recording.
struct row_index *row_index_new(const struct recording *recording);
void row_index_free(struct row_index *index);

// The first of `samples` that is stamped at or after `time_ns`, or their count. O(log n).
size_t row_index_seek(const struct recording *recording, struct rows samples, int64_t time_ns);

// The part of `samples` that is stamped in `span`. O(log n).
struct rows row_index_within(const struct recording *recording, struct rows samples,
                             struct span span);

// A new array of the struct coverage rows of `source` that apply to the process in its life,
// whatever the range.
GArray *row_index_coverage(const struct row_index *index, uint32_t process_id, enum source source);

// Like recording_covered, but linear in the process's own coverage and the losses in its life.
GArray *row_index_covered(const struct row_index *index, uint32_t process_id, enum source source,
                          enum evidence weakest, enum evidence *evidence);

// Since when `source` had been on for the process, losing nothing, as the range began; INT64_MIN if
// since the recording began. Expiry is no break, since it carries each thread's state over.
int64_t row_index_covered_since(const struct row_index *index, uint32_t process_id,
                                enum source source);
