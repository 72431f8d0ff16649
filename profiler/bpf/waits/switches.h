// The programs that follow a thread off its CPU and back.
#pragma once

#include "profiler/bpf/waits/place.h"

// Counts rows against the brake. Returns the threshold if that has raised it, else 0.
WAITS_INLINE __u64 charge(const struct wait_settings *settings, struct wait_tally *tally,
                          __u64 rows)
{
    if (rows == 0)
        return 0;
    tally->charged_rows += rows;
    __sync_fetch_and_add(&charged_rows, rows);
    __u64 threshold_ns = braked_threshold_ns(settings, *(volatile __u64 *)&charged_rows);
    return threshold_ns > settings->threshold_ns ? threshold_ns : 0;
}

WAITS_FUNCTION int tally_wait(struct wait_tally *tally, __u64 length_ns, __u64 asleep_ns)
{
    if (!tally)
        return 0;
    __u32 step = wait_step_of(length_ns);
    barrier_var(step);
    tally->waits[step % WAIT_STEPS]++;
    tally->asleep_ns[step % WAIT_STEPS] += asleep_ns;
    return 0;
}

// The draft of a message about an absence that has ended, or NULL if it is to have none.
WAITS_INLINE struct draft *judge(enum draft_owner owner, struct task_struct___waits *task,
                                 struct absence *absence)
{
    const struct wait_settings *settings = &parameters.settings;
    struct wait_tally *tally = first_of(&wait_tallies);
    if (!tally)
        return NULL;
    __u64 asleep_ns = absence->ready_ns - absence->start_ns;
    __u64 queued_ns = absence->end_ns - absence->ready_ns;
    if (asleep_ns)
        tally_wait(tally, asleep_ns, asleep_ns);
    if (queued_ns)
        tally_wait(tally, queued_ns, 0);

    __u64 charged = charged_rows, threshold_ns = braked_threshold_ns(settings, charged);
    if (!absence_is_wanted(absence, settings, charged, task->pid))
        return NULL;

    struct draft *draft = draft_of(owner);
    if (!draft)
        return NULL;
    struct wait_message *message = draft_begin(draft, MESSAGE_WAIT, task, absence->end_ns);
    message->absence = *absence;
    message->judged_ns = threshold_ns;
    message->threshold_ns = charge(settings, tally, absence_rows(absence, threshold_ns));
    return draft;
}

// As retries_join. What is kept back still counts towards the threshold that the recorder sets.
WAITS_INLINE bool is_retried(struct task_struct___waits *task, struct account *account,
                             const struct task_counts *counts, struct absence *absence)
{
    __u64 asleep_ns = absence->ready_ns - absence->start_ns;
    bool may_join = account->retries.start_ns || asleep_ns >= RETRIES_FIRST_NS;
    __u64 word = absence->phase == PHASE_ASLEEP && may_join ? read_futex_word(task) : 0;
    bool is_taken;
    if (!word || !python_is_gil((void *)task, word, &is_taken) ||
        !retries_join(&account->retries, absence, counts->sleeps, counts->cpu_ns, is_taken,
                      braked_threshold_ns(&parameters.settings, charged_rows)))
        return false;
    tally_wait(first_of(&wait_tallies), asleep_ns, 0);
    return true;
}

// It runs as the thread, on its way back from the scheduler, where its stack is as it slept.
WAITS_INLINE int come_back(void *context)
{
    struct task_struct___waits *task = (void *)bpf_get_current_task_btf();
    struct account *account = account_of(task);
    if (!account || account->has_exited)
        return 0;
    const struct task_counts counts = task_counts(task, bpf_ktime_get_ns());
    struct absence absence;
    enum news news = account_come_back(account, &counts, &absence);
    if (news == NEWS_GAP) {
        struct totals_message gap;
        account_resume(account, &counts, PHASE_RUNNING, HOLD_NONE, &gap);
        totals_send(context, MESSAGE_GAP, task, &gap);
    }
    struct draft *draft = news == NEWS_ABSENCE && !is_retried(task, account, &counts, &absence)
                              ? judge(DRAFT_RETURN, task, &absence)
                              : NULL;
    if (!draft)
        return 0;
    account->retries.start_ns = 0; // no later row may reach back over this one
    if (absence.end_ns - absence.ready_ns >= 1 << RIVAL_GRID_SHIFT) {
        history_find_rival(first_of(&cpu_histories), absence.ready_ns, task->pid,
                           &draft->message.rival);
        draft->message.throttled_ns = throttled_ns(task);
    }
    // A new thread has no place yet: its registers are its parent's.
    if (counts.switches > 0)
        take_place(context, draft, READER_SELF, task, account, true);
    draft_send(context, draft);
    return 0;
}

// The loader takes the first of these that the kernel has. Without any, a wait is reported at the
// thread's next switch-out, with no place.
SEC("?tp_btf/sched_exit_tp")
int on_return__1(__u64 *context)
{
    return (bool)context[0] ? come_back(context) : 0;
}

SEC("?kprobe/finish_task_switch.isra.0")
int on_return__2(void *context)
{
    return come_back(context);
}

SEC("?kprobe/finish_task_switch")
int on_return__3(void *context)
{
    return come_back(context);
}

// As account_catch_up. False for a gap.
WAITS_INLINE bool catch_up(void *context, enum draft_owner owner, struct task_struct___waits *task,
                           struct account *account, const struct task_counts *counts,
                           bool is_leaving)
{
    struct absence absence;
    enum news news = account_catch_up(account, counts, is_leaving, &absence);
    struct draft *draft = news == NEWS_ABSENCE ? judge(owner, task, &absence) : NULL;
    if (draft)
        draft_send(context, draft);
    return news != NEWS_GAP;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
    struct task_struct___waits *task = (void *)context[1];
    struct account *account = account_of(task);
    __u64 now_ns = bpf_ktime_get_ns();
    struct cpu_history *history = first_of(&cpu_histories);
    if (history && history_is_due(history, now_ns))
        describe_task(task, account != NULL,
                      &history_add(history, now_ns, account ? task->pid : task->tgid)->task);

    const struct wait_settings *settings = &parameters.settings;
    if (!account || account->has_exited)
        return 0;
    // A task that is preempted as it prepares to sleep stays in the run queue.
    __u32 state = (bool)context[0] ? 0 : context[3];
    const struct task_counts counts = task_counts(task, now_ns);
    enum phase phase = phase_of(state);
    enum hold hold = hold_of(task, state);
    struct totals_message message;
    if (!catch_up(context, DRAFT_SWITCH, task, account, &counts, true)) {
        account_resume(account, &counts, phase, hold, &message);
        totals_send(context, MESSAGE_GAP, task, &message);
    } else if (account_depart(account, &counts, phase, hold, settings->bucket_ns, &message)) {
        totals_send(context, MESSAGE_TOTALS, task, &message);
    }
    return 0;
}
