// The host's clocks, in nanoseconds.
#pragma once

#include "schema/rows.h"

#include <time.h>

// NONE if it cannot be read, as with the CPU clock of a process that is gone.
int64_t clock_read_ns(clockid_t clock);

// The clock of every record.
static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_now_us(void)
{
    return clock_now_ns() / NS_PER_US;
}

static inline time_t clock_unix_s(void)
{
    return clock_read_ns(CLOCK_REALTIME) / NS_PER_S;
}

// The length of one of the kernel's jiffies.
int64_t clock_tick_ns(void);

// A file's time stamp on the clock of records. A stamp can be set to anything, so it is bounded.
int64_t clock_from_stamp_ns(int64_t seconds, int64_t nanoseconds);

void clock_sleep(int64_t length_ns);
