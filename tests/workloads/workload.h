// What the C workloads share. A workload prints what it measured of itself, one JSON object a line.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define US INT64_C(1000)
#define MS INT64_C(1000000)

// Keeps a function whole and under its own name.
#ifdef __clang__
#define NAMED __attribute__((noinline, used))
#else
#define NAMED __attribute__((noipa, used))
#endif

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

// The calling thread's time runnable without a CPU.
static inline int64_t runqueue_ns(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    fclose(file);
    return strtoll(strchr(line, ' '), NULL, 10);
}

// Arithmetic in the caller's own frame, about a nanosecond a step.
static inline __attribute__((always_inline)) void compute(long steps)
{
    uint64_t x = 1;
    for (long i = 0; i < steps; i++) {
        x = x * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

// Computes in the caller's own frame until `duration_ns` of wall time have passed.
static inline __attribute__((always_inline)) void compute_for(int64_t duration_ns)
{
    for (int64_t end_ns = now_ns() + duration_ns; now_ns() < end_ns;)
        compute(5000);
}

static inline void sleep_for(int64_t duration_ns)
{
    struct timespec time = {duration_ns / (1000 * MS), duration_ns % (1000 * MS)};
    nanosleep(&time, NULL);
}
