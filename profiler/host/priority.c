#include "profiler/host/priority.h"

#include <glib.h>
#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// A thread with a shorter slice preempts one with a longer. The usual one is at most 3 ms.
#define LONG_SLICE_NS 6000000
#define YIELD_PERIOD_US 60
// A yield that lasts this long shows a crowded CPU, where more of them would starve us.
#define CROWDED_YIELD_US 1000

// The kernel's struct sched_attr, whose header cannot be included beside an older libc's.
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

static void change_policy(int from, int to, uint64_t slice_ns)
{
    const struct scheduling scheduling = {sizeof scheduling, (uint32_t)to,
                                          .niceness = getpriority(PRIO_PROCESS, 0),
                                          .slice_ns = slice_ns};
    if (sched_getscheduler(0) == from)
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

void priority_give_way(void)
{
    change_policy(SCHED_OTHER, SCHED_BATCH, LONG_SLICE_NS);
}

void priority_yield(void)
{
    static _Thread_local int64_t due_us;
    int64_t before_us = g_get_monotonic_time();
    if (before_us < due_us)
        return;
    sched_yield();
    int64_t now_us = g_get_monotonic_time();
    due_us = now_us + (now_us - before_us < CROWDED_YIELD_US ? YIELD_PERIOD_US : G_USEC_PER_SEC);
}

void priority_go_first(void)
{
    change_policy(SCHED_BATCH, SCHED_OTHER, 0);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 10);
}
