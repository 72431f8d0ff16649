// The programs that time waits for the kernel's sleeping locks. One wait may span many sleeps.
#pragma once

#include "profiler/bpf/waits/switches.h"

WAITS_INLINE enum lock_kind lock_kind_of(struct task_struct___waits *task, __u64 address,
                                         __u32 flags)
{
    if (address ==
        (__u64)BPF_CORE_READ(task, mm) + bpf_core_field_offset(struct mm_struct___waits, mmap_lock))
        return LOCK_KIND_MMAP;
    return flags & LCB_F_MUTEX                  ? LOCK_KIND_MUTEX
           : flags & LCB_F_PERCPU               ? LOCK_KIND_PERCPU
           : flags & LCB_F_RT                   ? LOCK_KIND_RT_MUTEX
           : flags & (LCB_F_READ | LCB_F_WRITE) ? LOCK_KIND_RWSEM
                                                : LOCK_KIND_SEMAPHORE;
}

SEC("?tp_btf/contention_begin")
int on_lock_wait(__u64 *context)
{
    __u64 address = context[0];
    __u32 flags = context[1];
    if ((flags & (LCB_F_SPIN | LCB_F_MUTEX)) == LCB_F_SPIN)
        return 0;
    struct task_struct___waits *task = (void *)bpf_get_current_task_btf();
    struct account *account = account_of(task);
    // A mutex tells of each change between spinning and sleeping.
    if (!account || (account->lock_kind == LOCK_KIND_MUTEX && account->lock_address == address))
        return 0;
    account->lock_kind = lock_kind_of(task, address, flags);
    account->lock_address = address;
    account->lock_since_ns = bpf_ktime_get_ns();
    return 0;
}

WAITS_FUNCTION int tally_lock(__u32 kind, __u64 length_ns)
{
    struct lock_tally *tally = first_of(&lock_tallies);
    __u64 bucket = lock_bucket_of(length_ns), row = kind;
    barrier_var(bucket);
    barrier_var(row);
    if (!tally || row >= LOCK_KIND_COUNT || bucket >= LOCK_BUCKETS)
        return 0;
    __sync_fetch_and_add(&tally->buckets[row][bucket].count, 1);
    __sync_fetch_and_add(&tally->buckets[row][bucket].total_ns, length_ns);
    return 0;
}

SEC("?tp_btf/contention_end")
int on_lock_taken(__u64 *context)
{
    struct task_struct___waits *task = (void *)bpf_get_current_task_btf();
    struct account *account = account_of(task);
    if (!account || !account->lock_kind || account->lock_address != context[0])
        return 0;
    const struct wait_settings *settings = &parameters.settings;
    struct wait_tally *tally = first_of(&wait_tallies);
    struct draft *draft = draft_of(DRAFT_LOCK);
    if (!tally || !draft)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns(), start_ns = account->lock_since_ns;
    __u64 length_ns = now_ns - start_ns;
    tally_lock(account->lock_kind, length_ns);
    if (length_ns >= LOCK_FLOOR_NS)
        tally_wait(tally, length_ns, 0);

    if (length_ns >= greater(LOCK_FLOOR_NS, braked_threshold_ns(settings, charged_rows)) &&
        !account->has_exited) {
        struct wait_message *message = draft_begin(draft, MESSAGE_LOCK, task, now_ns);
        message->absence = (struct absence){start_ns, now_ns, now_ns};
        if (account->woken_by == WOKEN_BY_TASK && account->lock_woken_ns >= start_ns) {
            message->absence.woken_by = WOKEN_BY_TASK;
            message->absence.woken_ns = account->lock_woken_ns;
            message->absence.waker = account->waker;
        }
        message->lock_kind = account->lock_kind;
        message->threshold_ns = charge(settings, tally, length_ns < WAIT_CEILING_NS);
        take_place(context, draft, READER_SELF, task, account, true);
        draft_send(context, draft);
    }
    account->lock_kind = LOCK_KIND_NONE;
    return 0;
}
