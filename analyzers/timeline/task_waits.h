// Waits for a runtime's lock by a task that has no thread to itself, such as a goroutine. They are
// in no lane: only rows of lock_waits tell of them, which are sampled.
#pragma once

#include "analyzers/timeline/lane.h"

static inline bool is_task_wait(const struct lock_wait *row)
{
    return row->source == SOURCE_RUNTIME_LOCKS && !row->thread_id && row->weight_ns > 0 &&
           row->end_ns > row->start_ns;
}

// The part of its wait that a row stands for.
static inline struct span task_wait_piece(const struct lock_wait *row)
{
    return (struct span){row->end_ns - MIN(row->weight_ns, row->end_ns - row->start_ns),
                         row->end_ns};
}

// A whole wait, and who held the lock for most of it.
struct task_wait {
    struct span span;
    uint32_t stack_id;
    uint32_t holder_thread_id, holder_stack_id; // 0 if unknown
    bool is_one_hold;                           // no other waiter had its turn meanwhile
    enum activity holder_activity;              // as task_holder_activity gives it
};

// A wait in that process that began and ended within `span`, and took most of it. If `span` is a
// request's, it is taken to be that request's. False if there is none. O(log n), and linear in
// the samples of one that it finds.
bool task_wait_within(struct analysis *process, struct span span, struct task_wait *wait);

// What a holder did in the set of spans `held`, by the samples that are in its function. It is
// ACTIVITY_ASLEEP if it was parked for any reason, and ACTIVITY_UNKNOWN if they leave that open.
enum activity task_holder_activity(struct analysis *process, uint32_t holder_stack_id,
                                   const GArray *held);
