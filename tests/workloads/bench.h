// What the workloads of tools/bench share: 4,096 call paths, each 30 frames deep.
#pragma once

#include "workload.h"

#include <stdio.h>
#include <sys/resource.h>

#define PATHS 4096

struct job {
    unsigned path;
    long steps;
    void (*then)(void *); // called at the bottom, after the work; may be NULL
    void *argument;
};

// The empty statement after a call keeps it from becoming a jump.
#define STAY() __asm__ volatile("")

NAMED static void leaf(const struct job *job)
{
    compute(job->steps);
    if (job->then)
        job->then(job->argument);
    STAY();
}

#define PLAIN(name, callee)                                                                        \
    NAMED static void name(const struct job *job)                                                  \
    {                                                                                              \
        callee(job);                                                                               \
        STAY();                                                                                    \
    }

// Two levels: one that chooses by a bit of the path, and a function for each choice.
#define FORK(bit, callee)                                                                          \
    PLAIN(left_##bit, callee)                                                                      \
    PLAIN(right_##bit, callee)                                                                     \
    NAMED static void fork_##bit(const struct job *job)                                            \
    {                                                                                              \
        (job->path >> (bit)&1 ? left_##bit : right_##bit)(job);                                    \
        STAY();                                                                                    \
    }

FORK(0, leaf)
FORK(1, fork_0)
FORK(2, fork_1)
FORK(3, fork_2)
FORK(4, fork_3)
FORK(5, fork_4)
FORK(6, fork_5)
FORK(7, fork_6)
FORK(8, fork_7)
FORK(9, fork_8)
FORK(10, fork_9)
FORK(11, fork_10)
PLAIN(dispatch, fork_11)
// With its caller and libc's two frames, that makes 30.
PLAIN(run_job, dispatch)

static inline void print_start(void)
{
    printf("{\"start_ns\": %ld}\n", now_ns());
    fflush(stdout);
}

static inline void print_end(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"end_ns\": %ld, \"cpu_ns\": %ld, \"switches\": %ld}\n", now_ns(),
           clock_ns(CLOCK_PROCESS_CPUTIME_ID), usage.ru_nvcsw + usage.ru_nivcsw);
}
