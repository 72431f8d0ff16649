// The address of a thread's own storage, which is what pthread_self returns.
#pragma once

#include "profiler/bpf/kernel.h"

struct task_struct___x86_64 {
    struct {
        unsigned long fsbase;
    } thread;
} KERNEL_STRUCT;

static __always_inline __u64 thread_pointer_of(const void *task)
{
    return ((const struct task_struct___x86_64 *)task)->thread.fsbase;
}
