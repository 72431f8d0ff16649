// See arch.h.
#pragma once

#include "profiler/bpf/kernel.h"
#include "profiler/bpf/waits/messages.h"

enum {
    PLACE_FIRST_ARGUMENT,
    PLACE_SECOND_ARGUMENT,
    PLACE_GOROUTINE = 28,
    PLACE_FP,
    PLACE_SP = 31,
    PLACE_PC
};

#define SYSCALL_FUTEX 98
#define PSTATE_AARCH32 0x10

struct pt_regs___waits {
    __u64 regs[PLACE_SP], sp, pc, pstate, orig_x0;
    __s32 syscallno; // -1 outside a system call
} KERNEL_STRUCT;

struct task_struct___aarch64 {
    struct {
        struct {
            unsigned long tp_value;
        } uw;
    } thread;
} KERNEL_STRUCT;

WAITS_INLINE void read_registers(void *task, struct place *place)
{
    const struct pt_regs___waits *saved = (void *)bpf_task_pt_regs(task);
    bpf_probe_read_kernel(place->registers, (PLACE_PC + 1) * sizeof(__u64), saved);
    place->syscall = saved->pstate & PSTATE_AARCH32 ? -1 : saved->syscallno;
    // The result takes the first argument's register.
    if (place->syscall >= 0)
        place->registers[PLACE_FIRST_ARGUMENT] = saved->orig_x0;
}

WAITS_INLINE __u64 read_futex_word(void *task)
{
    const struct pt_regs___waits *saved = (void *)bpf_task_pt_regs(task);
    return saved->syscallno == SYSCALL_FUTEX ? saved->orig_x0 : 0;
}

// It lies just above what pthread_self returns. The kernel saves it at each switch, so it is 0 for
// a first thread that has not yet left its CPU.
WAITS_INLINE __u64 thread_pointer_of(const void *task)
{
    return ((const struct task_struct___aarch64 *)task)->thread.uw.tp_value;
}
