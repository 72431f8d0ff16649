// See arch.h.
#pragma once

#include "profiler/bpf/kernel.h"
#include "profiler/bpf/waits/messages.h"

enum { PLACE_SECOND_ARGUMENT = 4, PLACE_FIRST_ARGUMENT, PLACE_FP, PLACE_SP, PLACE_GOROUTINE = 16 };

#define USER_64_BIT_CODE 0x33 // a segment

struct pt_regs___waits {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp;
};

#define SYSCALL_FUTEX 202

// The layout of the saved registers is part of the ABI.
WAITS_INLINE void read_registers(void *task, struct place *place)
{
    const struct pt_regs___waits *saved = (void *)bpf_task_pt_regs(task);
    __u64 *to = place->registers;
    to[0] = saved->ax, to[1] = saved->bx, to[2] = saved->cx, to[3] = saved->dx;
    to[4] = saved->si, to[5] = saved->di, to[6] = saved->bp, to[7] = saved->sp;
    to[8] = saved->ip, to[9] = saved->flags, to[10] = saved->r8, to[11] = saved->r9;
    to[12] = saved->r10, to[13] = saved->r11, to[14] = saved->r12, to[15] = saved->r13;
    to[16] = saved->r14, to[17] = saved->r15;
    place->syscall = (__u16)saved->cs == USER_64_BIT_CODE ? (__s32)saved->orig_ax : -1;
}

WAITS_INLINE __u64 read_futex_word(void *task)
{
    const struct pt_regs___waits *saved = (void *)bpf_task_pt_regs(task);
    return saved->orig_ax == SYSCALL_FUTEX ? saved->di : 0;
}

struct task_struct___x86_64 {
    struct {
        unsigned long fsbase;
    } thread;
} KERNEL_STRUCT;

// It is what pthread_self returns.
WAITS_INLINE __u64 thread_pointer_of(const void *task)
{
    return ((const struct task_struct___x86_64 *)task)->thread.fsbase;
}
