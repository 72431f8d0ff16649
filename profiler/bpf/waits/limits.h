// Which waits are reported, so that the programs keep to what the recorder can afford. Pure.
#pragma once

#include "profiler/bpf/waits/messages.h"

#define BRAKE_FIRST_NS 1000000ULL
#define BRAKE_RESERVE_ROWS 128

WAITS_INLINE __u64 lesser(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

WAITS_INLINE __u64 greater(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

// How far `a` is above `b`, or 0.
WAITS_INLINE __u64 excess(__u64 a, __u64 b)
{
    return a > b ? a - b : 0;
}

// The recorder answers a burst only after some tens of milliseconds. Until then this brake does.
WAITS_INLINE __u64 braked_threshold_ns(const struct wait_settings *settings, __u64 charged_rows)
{
    if (charged_rows < settings->granted_rows)
        return settings->threshold_ns;
    return charged_rows - settings->granted_rows < BRAKE_RESERVE_ROWS
               ? greater(settings->threshold_ns, BRAKE_FIRST_NS)
               : WAIT_CEILING_NS;
}

WAITS_INLINE bool brake_stops_samples(const struct wait_settings *settings, __u64 charged_rows)
{
    return excess(charged_rows, settings->granted_rows) >= BRAKE_RESERVE_ROWS;
}

WAITS_INLINE __u32 wait_step_of(__u64 length_ns)
{
    __u32 step = 0;
    while (step + 1 < WAIT_STEPS && length_ns >= wait_step_ns(step + 1))
        step++;
    return step;
}

WAITS_INLINE __u32 lock_bucket_of(__u64 length_ns)
{
    __u32 bucket = 0;
    while (bucket + 1 < LOCK_BUCKETS && length_ns >> (bucket + 1))
        bucket++;
    return bucket;
}

// Picks a sleep if it holds a point of a grid in time, which is shifted for each thread. So a
// sample's chance goes by its length, also in a thread that lives for less than a period.
WAITS_INLINE void absence_sample(struct absence *absence, __u32 tid, __u32 shift)
{
    shift &= 63;
    __u64 phase_ns = (tid * 0x9e3779b97f4a7c15ULL) >> 24;
    __u64 first = (absence->start_ns + phase_ns - 1) >> shift;
    __u64 last = (absence->ready_ns + phase_ns - 1) >> shift;
    absence->sample_ns = last > first ? (last << shift) - phase_ns : 0;
    absence->sample_weight_ns = (last - first) << shift;
}

// How many rows it makes that a higher threshold could spare.
WAITS_FUNCTION int absence_rows(const struct absence *absence, __u64 threshold_ns)
{
    if (!absence)
        return 0;
    __u64 asleep_ns = absence->ready_ns - absence->start_ns;
    __u64 queued_ns = absence->end_ns - absence->ready_ns;
    threshold_ns = greater(threshold_ns, 1);
    return (asleep_ns >= threshold_ns && asleep_ns < WAIT_CEILING_NS) +
           (queued_ns >= threshold_ns && queued_ns < WAIT_CEILING_NS) + (absence->sample_ns != 0);
}

// Lets through one for each `period_ns`, and `burst` at once. `due_ns` is its state, at first 0.
WAITS_INLINE bool rate_admits(__u64 *due_ns, __u64 now_ns, __u64 period_ns, __u64 burst)
{
    __u64 next_ns = greater(*due_ns, now_ns) + period_ns;
    if (period_ns && next_ns - now_ns > burst * period_ns)
        return false;
    *due_ns = next_ns;
    return true;
}

// Whether an absence that has ended is to be reported, for its length or as a sample. One that a
// sweep told of always is, and so is one that resumes a long wait.
WAITS_INLINE bool absence_is_wanted(struct absence *absence, const struct wait_settings *settings,
                                    __u64 charged_rows, __u32 tid)
{
    __u64 threshold_ns = braked_threshold_ns(settings, charged_rows);
    __u64 asleep_ns = absence->ready_ns - absence->start_ns;
    if (absence->is_reported || absence->resumes || asleep_ns >= threshold_ns)
        return true;
    if (!brake_stops_samples(settings, charged_rows))
        absence_sample(absence, tid, settings->sample_shift);
    return absence->sample_ns || absence->end_ns - absence->ready_ns >= threshold_ns;
}
