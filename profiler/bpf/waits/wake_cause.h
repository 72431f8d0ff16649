// Tells from the kernel's stack at a wake-up whether the task that runs made it. Pure.
//
// An interrupt runs on top of whichever task it finds, and so does the softirq that follows it. But
// a task that sends a packet to its own machine delivers it too, in a softirq, as it enables those.
#pragma once

#include "profiler/bpf/waits/messages.h"

#define FRAME_NAME_BYTES 32

enum frame_role {
    FRAME_PLAIN,
    FRAME_TRACING, // on the way from a tracepoint to a program
    FRAME_TIMER,
    FRAME_HARDIRQ,
    FRAME_SOFTIRQ,
    FRAME_BACKLOG,         // delivers packets that no device brought
    FRAME_ENABLE_SOFTIRQS, // and runs those that are pending
    FRAME_SIGNAL,          // the task's own doing, though an interrupt's return may have led to it
};

struct function_name {
    char text[FRAME_NAME_BYTES];
};

// Were `name` not volatile, its bytes would be kept on the stack, a word each, and older verifiers
// find no room for that.
WAITS_INLINE bool name_begins(const volatile char *name, const char *prefix, __u32 length)
{
    __u32 difference = 0;
#ifdef __bpf__
#pragma unroll
#endif
    for (__u32 i = 0; i < length; i++)
        difference |= name[i] ^ prefix[i];
    return difference == 0;
}

// Compilers add suffixes to functions, and versions of the kernel add and drop underscores.
WAITS_FUNCTION int frame_role_of(const struct function_name *frame)
{
#define BEGINS(prefix) name_begins(name, prefix, sizeof(prefix) - 1)
    if (!frame)
        return FRAME_PLAIN;
    const char *name = frame->text;
    if (BEGINS("__"))
        name += 2;
    if (BEGINS("bpf_") || BEGINS("traceiter_") || BEGINS("0x"))
        return FRAME_TRACING;
    if (BEGINS("hrtimer_run_queues") || BEGINS("hrtimer_interrupt") || BEGINS("call_timer_fn") ||
        BEGINS("run_timer"))
        return FRAME_TIMER;
    if (BEGINS("handle_irq_event") || BEGINS("irq_exit") || BEGINS("irq_work_") ||
        BEGINS("flush_smp_call_function") || BEGINS("common_interrupt") || BEGINS("sysvec_") ||
        BEGINS("fred_sysvec_") || BEGINS("el1_interrupt") || BEGINS("el0_interrupt"))
        return FRAME_HARDIRQ;
    if (BEGINS("handle_softirqs") || BEGINS("do_softirq") || BEGINS("napi_threaded_poll"))
        return FRAME_SOFTIRQ;
    if (BEGINS("process_backlog"))
        return FRAME_BACKLOG;
    if (BEGINS("local_bh_enable"))
        return FRAME_ENABLE_SOFTIRQS;
    return BEGINS("get_signal") ? FRAME_SIGNAL : FRAME_PLAIN;
#undef BEGINS
}

// Takes the frames from the leaf, until it returns something other than WOKEN_BY_UNKNOWN.
// `is_packet` is its state, at first false.
WAITS_INLINE enum woken_by wake_cause_step(bool *is_packet, enum frame_role role)
{
    if (role == FRAME_BACKLOG)
        *is_packet = true;
    if (role == FRAME_TIMER)
        return WOKEN_BY_TIMER;
    if (role == FRAME_HARDIRQ || (role == FRAME_SOFTIRQ && !*is_packet))
        return WOKEN_BY_INTERRUPT;
    if (role == FRAME_SIGNAL || (role == FRAME_ENABLE_SOFTIRQS && *is_packet))
        return WOKEN_BY_TASK;
    return WOKEN_BY_UNKNOWN;
}

// The answer if no frame gave one. `is_whole` if the outermost was among them.
WAITS_INLINE enum woken_by wake_cause_end(bool is_packet, bool is_whole)
{
    return !is_whole ? WOKEN_BY_UNKNOWN : is_packet ? WOKEN_BY_INTERRUPT : WOKEN_BY_TASK;
}
