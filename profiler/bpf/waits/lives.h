// The programs that open and close threads' accounts. Those of target.bpf.c were attached earlier,
// and so have run on the same tracepoints.
#pragma once

#include "profiler/bpf/waits/switches.h"

WAITS_INLINE int open_account(struct task_struct___waits *task, enum phase phase)
{
    if (is_target((void *)task))
        account_make(task, phase, HOLD_NONE, false);
    return 0;
}

SEC("tp_btf/task_newtask")
int on_new_task(__u64 *context)
{
    return open_account((void *)context[0], PHASE_PREEMPTED);
}

// A launched command joins the target here.
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *context)
{
    return open_account((void *)context[0], PHASE_RUNNING);
}

// To the recorder the thread is about to end, so its totals are sent now.
WAITS_INLINE int close_bucket(void *context, bool is_exit)
{
    struct task_struct___waits *task = (void *)bpf_get_current_task_btf();
    struct account *account = account_of(task);
    if (!account || account->has_exited)
        return 0;
    const struct task_counts counts = task_counts(task, bpf_ktime_get_ns());
    account->has_exited = is_exit;
    if (!catch_up(context, DRAFT_EXIT, task, account, &counts, false))
        return 0;
    struct totals_message message;
    account_report(account, &counts, &message);
    account->bucket = message.to;
    totals_send(context, MESSAGE_TOTALS, task, &message);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(void *context)
{
    return close_bucket(context, true);
}

SEC("?tp_btf/sched_prepare_exec")
int on_prepare_exec(void *context)
{
    return close_bucket(context, false);
}
