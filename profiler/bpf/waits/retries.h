// Joins the sleeps of one wait. A thread that waits for CPython's GIL wakes every 5 ms to ask for
// it again, so that however long it waits, no sleep is long enough to be reported. Pure.
#pragma once

#include "profiler/bpf/waits/limits.h"

#define RETRY_CPU_NS 200000ULL     // a thread that ran for longer has done more than ask
#define RETRIES_FIRST_NS 500000ULL // a shorter sleep begins none, which spares most the cost
#define RETRIES_PIECE_NS (10 * WAIT_CEILING_NS) // a wait that goes on is reported this often

// The sleeps so far that have been kept back.
struct retries {
    __u64 start_ns;       // 0 if there are none
    __u64 sleeps, cpu_ns; // the thread's running totals after the last of them
};

// Takes a sleep for such a lock that has ended, and lengthens it by those before it. Returns
// whether it is kept back in turn: it is if it would have no row, and the lock `is_taken` still.
WAITS_INLINE bool retries_join(struct retries *retries, struct absence *absence, __u64 sleeps,
                               __u64 cpu_ns, bool is_taken, __u64 threshold_ns)
{
    bool has_row = absence->is_reported || absence->ready_ns - absence->start_ns >= threshold_ns ||
                   absence->end_ns - absence->ready_ns >= threshold_ns;
    if (retries->start_ns && !absence->is_reported && sleeps == retries->sleeps + 1 &&
        cpu_ns - retries->cpu_ns <= RETRY_CPU_NS)
        absence->start_ns = retries->start_ns;
    bool is_kept = is_taken && !has_row && absence->end_ns - absence->start_ns < RETRIES_PIECE_NS;
    *retries = (struct retries){is_kept ? absence->start_ns : 0, sleeps, cpu_ns};
    return is_kept;
}
