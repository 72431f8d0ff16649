// The program that sees who ends a sleep.
#pragma once

#include "profiler/bpf/waits/place.h"

#define WAKER_BURST 100

// Wakers' stacks are limited apart for each, so that common sleeps do not crowd out rare ones.
enum waker_class { WAKER_BRIEF, WAKER_LONG, WAKER_VERY_LONG, WAKER_LOCK, WAKER_CLASSES };
__u64 waker_due_ns[WAKER_CLASSES];

// The draft has the kernel's chain.
WAITS_INLINE enum woken_by find_wake_cause(const struct draft *draft)
{
    const __u64 *chain = (const __u64 *)draft->tail;
    bool is_packet = false;
    for (__u32 i = 0; i < PLACE_KERNEL_FRAMES; i++) {
        if (i >= *(const volatile __u32 *)&draft->message.place.kernel_frames)
            return wake_cause_end(is_packet, i > 0);
        enum woken_by cause = wake_cause_step(&is_packet, frame_role_at(chain[i]));
        if (cause != WOKEN_BY_UNKNOWN)
            return cause;
    }
    return wake_cause_end(is_packet, false);
}

WAITS_INLINE enum waker_class waker_class_of(const struct account *account, __u64 now_ns)
{
    __u64 slept_ns = excess(now_ns, account->since.now_ns);
    return account->lock_kind                ? WAKER_LOCK
           : slept_ns < WAIT_CEILING_NS      ? WAKER_BRIEF
           : slept_ns < 10 * WAIT_CEILING_NS ? WAKER_LONG
                                             : WAKER_VERY_LONG;
}

// It runs as the waker, and may do so before the other thread has left its CPU.
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
    struct task_struct___waits *woken = (void *)context[0];
    struct account *account = account_of(woken);
    const struct wait_settings *settings = &parameters.settings;
    if (!account)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    account->woken_ns = now_ns;
    account->woken_by = WOKEN_BY_UNKNOWN;
    if (!account_wants_waker(account, now_ns, braked_threshold_ns(settings, charged_rows)))
        return 0;
    struct draft *draft = draft_of(DRAFT_WAKING);
    if (!draft)
        return 0;

    struct task_struct___waits *task = (void *)bpf_get_current_task_btf();
    read_kernel_chain(context, draft, READER_SELF, task);
    enum woken_by cause = find_wake_cause(draft);
    if (cause != WOKEN_BY_TASK || !task->pid) {
        account->woken_by = cause == WOKEN_BY_TASK ? WOKEN_BY_INTERRUPT : cause;
        return 0;
    }
    const struct account *own = account_of(task);
    describe_task(task, own || is_target((void *)task), &account->waker);
    account->woken_by = WOKEN_BY_TASK;
    account->lock_woken_ns = now_ns;
    if (!own || own->has_exited ||
        !rate_admits(&waker_due_ns[waker_class_of(account, now_ns)], now_ns,
                     settings->waker_period_ns, WAKER_BURST))
        return 0;

    __u32 frames = draft->message.place.kernel_frames;
    struct wait_message *message = draft_begin(draft, MESSAGE_WAKER, task, now_ns);
    message->woken_tid = ids_of((void *)woken).tid;
    message->place.kernel_frames = frames;
    draft->used_bytes = frames * sizeof(__u64);
    take_place(context, draft, READER_SELF, task, NULL, true);
    draft_send(context, draft);
    return 0;
}
