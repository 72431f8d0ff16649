// One thread's time, kept from its switches. Pure: it is given readings, and says what to report.
//
// The kernel counts a thread's switches, its time on a CPU and its time in run queues. So a switch
// that no hook told of shows, and a single one can be dated afterwards.
#pragma once

#include "profiler/bpf/waits/messages.h"

#define BRAKE_FIRST_NS 1000000ULL
#define BRAKE_RESERVE_ROWS 128
// A running thread's time on a CPU is brought up to date at each of the kernel's ticks.
#define TICK_LIMIT_NS 10000000ULL
// A thread may be woken as it leaves its CPU. If it then sleeps longer than this, that was no such
// wake-up, but one that spared it an earlier sleep.
#define EARLY_WAKE_NS 100000ULL

// What the kernel has counted for a thread.
struct task_counts {
    __u64 now_ns, cpu_ns, delay_ns;
    __u64 switches, sleeps; // times that it left a CPU, and those by its own choice
};

struct account {
    struct task_counts since; // when its phase began
    __u64 runqueue_ns;
    struct totals bucket; // where the totals that are not yet reported begin
    __u8 phase, hold;
    bool is_found, has_exited;
    // A sweep writes only this, so that it cannot undo what a hook does meanwhile.
    __u32 reported; // 0 unless it has told of this phase

    __u64 woken_ns;
    struct other_task waker;
    __u8 woken_by;

    __u8 lock_kind; // of the lock that it waits for, if any
    __u64 lock_address, lock_since_ns;
    __u64 lock_woken_ns; // when `waker` last woke it in that wait
};

WAITS_INLINE __u64 lesser(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

WAITS_INLINE __u64 greater(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

// How far `a` is above `b`, or 0.
WAITS_INLINE __u64 excess(__u64 a, __u64 b)
{
    return a > b ? a - b : 0;
}

// The recorder answers a burst only after some tens of milliseconds. Until then this brake does.
WAITS_INLINE __u64 braked_threshold_ns(const struct wait_settings *settings, __u64 charged_rows)
{
    if (charged_rows < settings->granted_rows)
        return settings->threshold_ns;
    return charged_rows - settings->granted_rows < BRAKE_RESERVE_ROWS
               ? greater(settings->threshold_ns, BRAKE_FIRST_NS)
               : WAIT_CEILING_NS;
}

WAITS_INLINE bool brake_stops_samples(const struct wait_settings *settings, __u64 charged_rows)
{
    return excess(charged_rows, settings->granted_rows) >= BRAKE_RESERVE_ROWS;
}

WAITS_INLINE __u32 wait_step_of(__u64 length_ns)
{
    __u32 step = 0;
    while (step + 1 < WAIT_STEPS && length_ns >= wait_step_ns(step + 1))
        step++;
    return step;
}

WAITS_INLINE __u32 lock_bucket_of(__u64 length_ns)
{
    __u32 bucket = 0;
    while (bucket + 1 < LOCK_BUCKETS && length_ns >> (bucket + 1))
        bucket++;
    return bucket;
}

WAITS_INLINE struct totals account_totals(const struct account *account)
{
    return (struct totals){account->since.now_ns, account->since.cpu_ns, account->runqueue_ns,
                           account->since.switches};
}

// For a thread that is first seen, in `phase`.
WAITS_INLINE void account_open(struct account *account, const struct task_counts *counts,
                               enum phase phase, enum hold hold)
{
    account->since = *counts;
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
    message->is_routine = false;
    account->runqueue_ns += excess(counts->delay_ns, account->since.delay_ns);
    account_open(account, counts, phase, hold);
    account->reported = 0;
    account->woken_ns = 0;
    message->to = account->bucket;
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
                                .is_reported = account->reported != 0};
    if (woken_ns) {
        absence->waker = account->waker;
        absence->woken_by = account->woken_by;
    }

    // An interval need not begin with a sleep.
    if (absence->is_reported)
        account->bucket = account_totals(account);
    if (account->bucket.time_ns == start_ns)
        account->bucket.time_ns = ready_ns;
    account->runqueue_ns += delay_ns;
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

WAITS_INLINE void account_begin_report(const struct account *account, __u64 now_ns,
                                       struct totals_message *message)
{
    message->from = account->bucket;
    message->run = account_totals(account);
    message->is_routine = false;
    if (account->phase != PHASE_RUNNING || excess(now_ns, account->since.now_ns) < WAIT_CEILING_NS)
        message->run.time_ns = 0;
}

// It leaves its CPU. Returns whether `message` is to be sent: a long run ends an interval, and so
// does the first switch after `bucket_ns`.
WAITS_INLINE bool account_depart(struct account *account, const struct task_counts *counts,
                                 enum phase phase, enum hold hold, __u64 bucket_ns,
                                 struct totals_message *message)
{
    bool is_due = excess(counts->now_ns, account->bucket.time_ns) >= bucket_ns ||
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
    message->is_routine = message->run.time_ns == 0;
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
           (account->lock_kind && excess(now_ns, account->lock_since_ns) >= threshold_ns / 2);
}

// Picks a sleep if it holds a point of a grid in time, which is shifted for each thread. So a
// sample's chance goes by its length, also in a thread that lives for less than a period.
WAITS_INLINE void absence_sample(struct absence *absence, __u32 tid, __u32 shift)
{
    shift &= 63;
    __u64 phase_ns = (tid * 0x9e3779b97f4a7c15ULL) >> 24;
    __u64 first = (absence->start_ns + phase_ns - 1) >> shift;
    __u64 last = (absence->ready_ns + phase_ns - 1) >> shift;
    absence->sample_ns = last > first ? (last << shift) - phase_ns : 0;
    absence->sample_weight_ns = (last - first) << shift;
}

// How many rows it makes that a higher threshold could spare.
WAITS_FUNCTION int absence_rows(const struct absence *absence, __u64 threshold_ns)
{
    if (!absence)
        return 0;
    __u64 asleep_ns = absence->ready_ns - absence->start_ns;
    __u64 queued_ns = absence->end_ns - absence->ready_ns;
    return (asleep_ns >= threshold_ns && asleep_ns < WAIT_CEILING_NS) +
           (queued_ns >= threshold_ns && queued_ns < WAIT_CEILING_NS) + (absence->sample_ns != 0);
}

// Lets through one for each `period_ns`, and `burst` at once. `due_ns` is its state, at first 0.
WAITS_INLINE bool rate_admits(__u64 *due_ns, __u64 now_ns, __u64 period_ns, __u64 burst)
{
    __u64 next_ns = greater(*due_ns, now_ns) + period_ns;
    if (period_ns && next_ns - now_ns > burst * period_ns)
        return false;
    *due_ns = next_ns;
    return true;
}
