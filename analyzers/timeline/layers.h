// A lane is built in layers: the scheduler's states first, and over them what rows and samples
// say that the thread was doing. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/lane.h"
#include "analyzers/timeline/waiting.h"

// What the layers of all of a process's lanes are made from. The arrays are sets of spans.
struct layer_sources {
    const struct row_index *index;
    struct span span;
    const struct waiting *waiting; // NULL before the waits are sorted out
    const GArray *switches;        // where switch rows are whole
    int64_t switches_since_ns;     // see row_index_covered_since
    const GArray *long_waits;      // where long_wait rows are
    const GArray *every_wait;      // the part of that with a threshold of 0
    int64_t threshold_ns;          // the greatest in the rest
    const GArray *scheduled;       // `long_waits` if there are any, and else `switches`
    GHashTable *lock_sleeps; // by futex word, a struct sample that shows it to be a lock; or NULL
    const GArray *stopped;   // probed and logged pauses
    const GArray *probed[KIND_COUNT]; // where rows tell of a kind, so that stacks must not
    const GArray *sampled_pauses;     // where frames of ROLE_PAUSE are KIND_STW
    struct rows throttles;            // the process's
};

// What a sample shows its thread to wait for: see struct waiting.
static inline enum kind layer_wait(const struct layer_sources *sources, size_t row)
{
    return sources->waiting ? sources->waiting->kinds[row] : KIND_WORKING;
}

// The KIND_BITs that a stack's frames tell of.
uint32_t kinds_of_roles(uint32_t roles);

// Those of a clock sample, by its row.
uint32_t kinds_of_sample(const struct layer_sources *sources, uint32_t row);

static inline bool sample_sleeps_on_a_word(const struct sample *sample)
{
    return sample->address && wait_is_in_futex(sample->wait);
}

// The thread's time running, runnable, throttled and asleep, with the stack of each wait.
GArray *schedule_segments(const struct layer_sources *sources, uint32_t thread_id);

// Lays the thread's stall rows, and its waits for the kernel's locks, over its segments.
void layer_stalls(const struct layer_sources *sources, uint32_t thread_id, GArray **segments);

// Likewise its samples. Each stands for the thread's time on a CPU since the one before.
void layer_samples(const struct layer_sources *sources, uint32_t thread_id, GArray **segments);
