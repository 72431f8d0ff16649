#include "profiler/host/clock.h"

#include "profiler/host/host.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * NS_PER_S + time.tv_nsec : NONE;
}

int64_t clock_read_ns(clockid_t clock)
{
    return HOST_NUMBER(read_clock(clock), NONE, "clock %d", clock);
}

static int64_t read_tick(void)
{
    struct timespec tick;
    return clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 ? tick.tv_nsec : NS_PER_MS;
}

int64_t clock_tick_ns(void)
{
    return HOST_NUMBER(read_tick(), NS_PER_MS, "clock tick");
}

int64_t clock_from_stamp_ns(int64_t seconds, int64_t nanoseconds)
{
    int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);
    return CLAMP(seconds, 0, UINT32_MAX) * NS_PER_S + nanoseconds - wall_ns + clock_now_ns();
}

void clock_sleep(int64_t length_ns)
{
    HOST_DO(g_usleep(length_ns / NS_PER_US));
}
