// Clocks, in nanoseconds.
#pragma once

#include "schema/rows.h"

#include <time.h>

// NONE if it cannot be read, as with the CPU clock of a process that is gone.
static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * NS_PER_S + time.tv_nsec : NONE;
}

// The clock of every record.
static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

// A file's time stamp on that clock. A stamp can be set to anything, so it is bounded first.
static inline int64_t clock_from_stamp_ns(int64_t seconds, int64_t nanoseconds)
{
    return CLAMP(seconds, 0, UINT32_MAX) * NS_PER_S + nanoseconds - clock_read_ns(CLOCK_REALTIME) +
           clock_now_ns();
}
