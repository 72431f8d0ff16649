// Lists of the stretches in which threads waited for one lock, or held it: GArrays by start.
#pragma once

#include "analyzers/tally.h"
#include "analyzers/timeline/lane.h"

struct lock_time {
    int64_t start_ns, end_ns;
    uint32_t thread_id, stack_id;
    enum activity activity;
    bool estimated;    // it is a share of many short sleeps: see struct segment
    uint32_t waker_id; // the thread that ended it; 0 if none did, or that is unknown
    bool goes_on;      // and that thread is only the lock's owner
    uint32_t others;   // that waited alike, if it is of tasks with no thread
};

static inline int64_t lock_time_ns(const struct lock_time *time)
{
    return (time->end_ns - time->start_ns) * (1 + (int64_t)time->others);
}

// The time for which a thread is taken to have had a lock, since it woke a waiter at the end of it.
struct lock_turn {
    struct span span; // from the wake-up before, or from the start of that wait; it may be empty
    const struct lock_time *wait;
};

// One wait or hold from its beginning to its end, as far as samples can tell.
struct lock_run {
    struct span span;
    int64_t ns; // less the time without a CPU
};

struct lock_time lock_time_of(struct analysis *analysis, const struct lane *lane,
                              const struct segment *segment);

GArray *lock_times_new(void);
void lock_times_sort(GArray *times);

// The parts that lie in `ranges`, which are as for ranges_seek.
GArray *lock_times_within(const GArray *times, const GArray *ranges);

int64_t lock_times_total(const GArray *times, enum activity activity);
// The length of the time in which any was under way.
int64_t lock_times_length(const GArray *times);
// Whether most of their time is in sleeps whose lengths are unknown.
bool lock_times_are_estimated(const GArray *times);
// How many threads they are of; for tasks with no thread, the most that were under way at once.
unsigned lock_times_threads(const GArray *times);
// A new array with a struct share for each of their threads' processes, greatest first.
GArray *lock_times_processes(const GArray *times, const struct recording *recording);

// All their time, by stack. That without a CPU is shared out in proportion to the rest: threads are
// preempted at system calls more than elsewhere, which is no fault of those calls.
struct tally *lock_times_blame(const GArray *times);

// A new array with a struct lock_turn for each of the waits that has a waker, in order.
GArray *lock_times_turns(const GArray *waits);

// Joins each thread's times that are at most `gap_ns` apart. Returns struct lock_run, by start.
GArray *lock_times_runs(const GArray *times, int64_t gap_ns);
