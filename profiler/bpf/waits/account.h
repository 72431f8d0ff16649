// One thread's time, kept from its switches. Pure: it is given readings, and says what to report.
//
// The kernel counts a thread's switches, its time on a CPU and its time in run queues. So a switch
// that no hook told of shows, and a single one can be dated afterwards.
#pragma once

#include "profiler/bpf/waits/retries.h"

// A running thread's time on a CPU is brought up to date at each of the kernel's ticks.
#define TICK_LIMIT_NS 10000000ULL
// A thread may be woken as it leaves its CPU. If it then sleeps longer than this, that was no such
// wake-up, but one that spared it an earlier sleep.
#define EARLY_WAKE_NS 100000ULL
// A thread that runs for longer between two sleeps has done more than look round.
#define GLANCE_CPU_NS 1000000ULL

// What the kernel has counted for a thread.
struct task_counts {
    __u64 now_ns, cpu_ns, delay_ns;
    __u64 switches, sleeps; // times that it left a CPU, and those by its own choice
};

struct account {
    struct retries retries;
    struct task_counts since; // when its phase began
    __u64 runqueue_ns, preempted_ns;
    __u64 awake_ns;       // since when it has had no sleep that might be a wait for new work
    struct totals bucket; // where the totals that are not yet reported begin
    __u8 phase, hold;
    bool is_open, is_found, has_exited;
    // A sweep writes only this, so that it cannot undo what a hook does meanwhile.
    __u32 reported; // 0 unless it has told of this phase

    __u64 woken_ns;
    struct other_task waker;
    __u8 woken_by;
    __u64 timed_out_cpu_ns; // its CPU time at its last sleep, if that was long and a timer ended it

    __u8 lock_kind; // of the lock that it waits for, if any
    __u64 lock_address, lock_since_ns;
    __u64 lock_woken_ns; // when `waker` last woke it in that wait
};

WAITS_INLINE struct totals account_totals(const struct account *account)
{
    return (struct totals){account->since.now_ns, account->since.cpu_ns, account->runqueue_ns,
                           account->since.switches, account->preempted_ns};
}

// For a thread that is first seen, in `phase`.
WAITS_INLINE void account_open(struct account *account, const struct task_counts *counts,
                               enum phase phase, enum hold hold)
{
    account->since = *counts;
    account->awake_ns = counts->now_ns;
    account->phase = phase;
    account->hold = hold;
    account->is_found = false;
    account->bucket = account_totals(account);
}

// Whether it has left a CPU just `expected` times since its phase began.
WAITS_INLINE bool account_is_whole(const struct account *account, const struct task_counts *counts,
                                   __u64 expected)
{
    return counts->switches - account->since.switches == expected;
}

// After missed switches, goes on in `phase` with the totals right. Sets `message->run`.
WAITS_INLINE void account_resume(struct account *account, const struct task_counts *counts,
                                 enum phase phase, enum hold hold, struct totals_message *message)
{
    message->from = account->bucket;
    message->run = account_totals(account);
    message->awake_ns = 0;
    message->is_routine = message->ends_turn = false;
    account->runqueue_ns += excess(counts->delay_ns, account->since.delay_ns);
    account_open(account, counts, phase, hold);
    account->reported = 0;
    account->woken_ns = 0;
    message->to = account->bucket;
}

// Whether its present sleep may be the rest of a long wait that a timer cut. However short, that is
// reported, since only its waker shows whom the whole wait was for.
WAITS_INLINE bool account_resumes_wait(const struct account *account)
{
    return account->phase == PHASE_ASLEEP && account->timed_out_cpu_ns &&
           account->since.cpu_ns - account->timed_out_cpu_ns <= GLANCE_CPU_NS;
}

// It has been given a CPU, at `time_ns`.
WAITS_INLINE void account_arrive(struct account *account, const struct task_counts *counts,
                                 __u64 time_ns, struct absence *absence)
{
    __u64 start_ns = account->since.now_ns, end_ns = greater(start_ns, time_ns);
    __u64 woken_ns = account->woken_ns <= end_ns ? account->woken_ns : 0;
    // Some kernels count a part of a sleep as delay, so the wake-up bounds it.
    __u64 delay_ns = lesser(excess(counts->delay_ns, account->since.delay_ns),
                            end_ns - greater(start_ns, woken_ns));
    bool slept = account->phase != PHASE_PREEMPTED;
    __u64 ready_ns = slept ? end_ns - delay_ns : start_ns;
    if (!slept || (woken_ns < start_ns && ready_ns - start_ns > EARLY_WAKE_NS))
        woken_ns = 0;
    *absence = (struct absence){start_ns,
                                ready_ns,
                                end_ns,
                                woken_ns,
                                .phase = account->phase,
                                .hold = account->hold,
                                .is_found = account->is_found,
                                .is_reported = account->reported != 0,
                                .resumes = account_resumes_wait(account)};
    if (woken_ns) {
        absence->waker = account->waker;
        absence->woken_by = account->woken_by;
    }

    // An interval need not begin with a sleep.
    if (absence->is_reported)
        account->bucket = account_totals(account);
    if (account->bucket.time_ns == start_ns)
        account->bucket.time_ns = ready_ns;
    if (account->phase == PHASE_ASLEEP) {
        bool timed_out =
            absence->woken_by == WOKEN_BY_TIMER && ready_ns - start_ns >= WAIT_CEILING_NS;
        account->timed_out_cpu_ns = timed_out ? account->since.cpu_ns : 0;
        account->awake_ns = ready_ns;
    }
    account->runqueue_ns += delay_ns;
    account->preempted_ns += slept ? 0 : delay_ns;
    account->since.now_ns = end_ns;
    account->since.delay_ns = counts->delay_ns;
    account->phase = PHASE_RUNNING;
    account->is_found = false;
    account->reported = 0;
    account->woken_ns = 0;
}

// When a thread that is on a CPU got it, if no hook told of that.
WAITS_INLINE __u64 account_date_arrival(const struct account *account,
                                        const struct task_counts *counts)
{
    return excess(counts->now_ns, excess(counts->cpu_ns, account->since.cpu_ns));
}

// Enters the one switch-out that no hook told of, for a thread that has just come back.
WAITS_INLINE void account_date_departure(struct account *account, const struct task_counts *counts)
{
    struct task_counts *since = &account->since;
    account->phase = counts->sleeps != since->sleeps ? PHASE_ASLEEP : PHASE_PREEMPTED;
    account->hold = HOLD_NONE;
    account->is_found = false;
    *since = (struct task_counts){
        lesser(counts->now_ns, since->now_ns + excess(counts->cpu_ns, since->cpu_ns)),
        counts->cpu_ns, since->delay_ns, counts->switches, counts->sleeps};
}

enum news {
    NEWS_NONE,
    NEWS_ABSENCE, // one has ended
    NEWS_GAP,     // more was missed than can be made good: account_resume is to follow
};

// The thread is on its way back from the scheduler, which it may not have left.
WAITS_INLINE enum news account_come_back(struct account *account, const struct task_counts *counts,
                                         struct absence *absence)
{
    if (account->phase == PHASE_RUNNING && account_is_whole(account, counts, 1))
        account_date_departure(account, counts);
    if (!account_is_whole(account, counts, 0))
        return NEWS_GAP;
    if (account->phase == PHASE_RUNNING)
        return NEWS_NONE;
    account_arrive(account, counts, counts->now_ns, absence);
    return NEWS_ABSENCE;
}

// The thread is on a CPU, though no hook may have told of that. The kernel has counted the switch
// if it `is_leaving`.
WAITS_INLINE enum news account_catch_up(struct account *account, const struct task_counts *counts,
                                        bool is_leaving, struct absence *absence)
{
    if (!account_is_whole(account, counts, is_leaving))
        return NEWS_GAP;
    if (account->phase == PHASE_RUNNING)
        return NEWS_NONE;
    account_arrive(account, counts, account_date_arrival(account, counts), absence);
    return NEWS_ABSENCE;
}

WAITS_INLINE void account_begin_report(const struct account *account, __u64 now_ns,
                                       struct totals_message *message)
{
    message->from = account->bucket;
    message->run = account_totals(account);
    message->awake_ns = account->awake_ns;
    message->is_routine = message->ends_turn = false;
    if (account->phase != PHASE_RUNNING || excess(now_ns, account->since.now_ns) < WAIT_CEILING_NS)
        message->run.time_ns = 0;
}

// It leaves its CPU. Returns whether `message` is to be sent: a long run ends an interval, and so
// do a long turn and the first switch after `bucket_ns`.
WAITS_INLINE bool account_depart(struct account *account, const struct task_counts *counts,
                                 enum phase phase, enum hold hold, __u64 bucket_ns,
                                 struct totals_message *message)
{
    bool ends_turn =
        phase == PHASE_ASLEEP && excess(counts->now_ns, account->awake_ns) >= WAIT_CEILING_NS;
    bool is_due = ends_turn || excess(counts->now_ns, account->bucket.time_ns) >= bucket_ns ||
                  excess(counts->now_ns, account->since.now_ns) >= WAIT_CEILING_NS;
    if (is_due)
        account_begin_report(account, counts->now_ns, message);
    account->since = *counts;
    account->phase = phase;
    account->hold = hold;
    account->is_found = false;
    account->reported = 0;
    if (!is_due)
        return false;
    message->to = account->bucket = account_totals(account);
    message->ends_turn = ends_turn;
    message->is_routine = message->run.time_ns == 0 && !ends_turn;
    return true;
}

// Its totals so far: up to now if it runs, and else to when it left its CPU. The account is left as
// it is, so the next report begins where this one does.
WAITS_INLINE void account_report(const struct account *account, const struct task_counts *counts,
                                 struct totals_message *message)
{
    account_begin_report(account, counts->now_ns, message);
    message->to = account_totals(account);
    if (account->phase != PHASE_RUNNING)
        return;
    __u64 unbroken_ns = account->since.cpu_ns + excess(counts->now_ns, account->since.now_ns);
    message->to.time_ns = counts->now_ns;
    message->to.cpu_ns = lesser(unbroken_ns, counts->cpu_ns + TICK_LIMIT_NS);
}

// The absence of a thread that is not running, so far. `is_queued` if it could run now.
WAITS_INLINE void account_absence(const struct account *account, __u64 now_ns, bool is_queued,
                                  struct absence *absence)
{
    __u64 start_ns = account->since.now_ns, end_ns = greater(start_ns, now_ns);
    bool is_woken = is_queued && account->woken_ns;
    *absence = (struct absence){start_ns,
                                account->phase == PHASE_PREEMPTED ? start_ns
                                : is_woken ? lesser(greater(start_ns, account->woken_ns), end_ns)
                                           : end_ns,
                                end_ns,
                                .phase = account->phase,
                                .hold = account->hold,
                                .is_found = account->is_found,
                                .goes_on = true};
}

// Whether a wake-up at `now_ns` may end a wait that is reported, so that its waker is wanted. A
// sleep goes on a little after that, until the thread is in a run queue.
WAITS_INLINE bool account_wants_waker(const struct account *account, __u64 now_ns,
                                      __u64 threshold_ns)
{
    __u64 slept_ns = account->phase == PHASE_RUNNING ? 0 : excess(now_ns, account->since.now_ns);
    return slept_ns >= threshold_ns - threshold_ns / 4 || account->reported ||
           account_resumes_wait(account) ||
           (account->lock_kind && excess(now_ns, account->lock_since_ns) >= threshold_ns / 2);
}
