// Who waited for each lock: see convoys.h.
#include "analyzers/convoys/convoys.h"

static void add_lane(GArray *all, struct analysis *analysis, const struct lane *lane,
                     struct span span)
{
    g_autoptr(GArray) segments = segments_new();
    lane_segments(lane, span, segments);
    uint32_t slept_on = 0;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        struct lock_time wait = lock_time_of(analysis, lane, segment);
        // A sleeper's wait goes on until it has a CPU again.
        uint32_t lock = segment->kind == KIND_RUNQUEUE ? slept_on : 0;
        if (segment->kind == KIND_SPIN || segment->kind == KIND_LOCK)
            lock = segment->lock;
        if (lock)
            g_array_append_val(g_array_index(all, struct lock_waits, lock).times, wait);
        slept_on = segment->kind == KIND_LOCK ? lock : 0;
    }
}

// The scheduler's account of the threads that yield, set against their samples.
struct yielders {
    int64_t cpu_ns, runqueue_ns, sampled_ns, yielded_ns;
};

static void add_poll(struct yielders *sum, const struct recording *recording, struct rows samples,
                     const struct thread_time *poll)
{
    sum->cpu_ns += poll->cpu_ns;
    sum->runqueue_ns += poll->runqueue_ns;
    size_t end = row_index_seek(recording, samples, poll->end_ns);
    for (size_t i = row_index_seek(recording, samples, poll->start_ns); i < end; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        sum->sampled_ns += sample->weight;
        sum->yielded_ns += sample->wait == WAIT_YIELD ? sample->weight : 0;
    }
}

static void *yielders_run(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    struct rows threads = analysis_threads(analysis);
    struct yielders all = {0};
    for (size_t t = 0; t < threads.count; t++) {
        const struct thread_rows *rows = &analysis->index->threads[threads.at[t]];
        struct yielders more = all;
        for (size_t i = 0; i < rows->thread_times.count; i++) {
            const struct thread_time *poll = &recording->thread_times[rows->thread_times.at[i]];
            if (poll->start_ns >= recording->range.start_ns &&
                poll->end_ns <= recording->range.end_ns)
                add_poll(&more, recording, rows->clock_samples, poll);
        }
        all = more.yielded_ns > all.yielded_ns ? more : all;
    }
    return g_memdup2(&all, sizeof all);
}

// Those of the processes that wait.
static struct yielders count_yielders(const struct analysis *all, const GArray *processes)
{
    static const struct analyzer analyzer = {yielders_run, g_free};
    struct yielders sum = {0};
    for (guint i = 0; i < processes->len; i++) {
        const struct yielders *more = analysis_result(
            analysis_find(all, g_array_index(processes, struct share, i).id), &analyzer);
        sum =
            (struct yielders){sum.cpu_ns + more->cpu_ns, sum.runqueue_ns + more->runqueue_ns,
                              sum.sampled_ns + more->sampled_ns, sum.yielded_ns + more->yielded_ns};
    }
    return sum;
}

// Lengthens the waits on a CPU so that they add up to `total_ns`.
static void stretch(GArray *waits, double total_ns, int64_t earliest_ns)
{
    double factor = total_ns / MAX(lock_times_total(waits, ACTIVITY_RUNNING), 1);
    for (guint i = 0; factor > 1 && i < waits->len; i++) {
        struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        double length_ns =
            MIN(factor * (wait->end_ns - wait->start_ns), wait->end_ns - earliest_ns);
        if (wait->activity == ACTIVITY_RUNNING)
            wait->start_ns = wait->end_ns - (int64_t)length_ns;
    }
}

// The sampling timer stops across a switch, and an ordinary user gets no samples in the kernel, so
// samples miss much of a yield. And a thread that yields to another goes on waiting with no CPU.
static void allow_for_yields(struct analysis *all, const struct lock *lock,
                             struct lock_waits *waits)
{
    g_autoptr(GArray) processes = lock_times_processes(waits->times, all->recording);
    const struct yielders yielders = count_yielders(all, processes);
    bool sees_kernel = analysis_has(all, SOURCE_KERNEL_SAMPLES);
    double limit = sees_kernel ? YIELD_FACTOR_LIMIT : UNSAMPLED_YIELD_FACTOR_LIMIT;
    double factor =
        1 + (double)(yielders.cpu_ns - yielders.sampled_ns) / MAX(yielders.yielded_ns, 1);
    double yield_ns = CLAMP(factor, 1, limit) * lock->yield_ns, total_ns = lock->spin_ns + yield_ns;
    stretch(waits->times, total_ns, timeline_of(all)->span.start_ns);
    waits->doubt = sees_kernel ? 0 : (yield_ns - lock->yield_ns) / total_ns;
    double queued = (double)yielders.runqueue_ns / MAX(yielders.cpu_ns, 1);
    // A lock that mostly yields is a yielding one, and is allowed all of the time in the queue.
    double yielding = 2 * yield_ns / total_ns;
    waits->weight += MIN(queued, YIELD_QUEUED_LIMIT) * MIN(1, yielding);
    waits->kind = yielding > 1 ? LOCK_YIELD : LOCK_SPIN;
}

static void lock_waits_clear(void *waits)
{
    g_array_unref(((struct lock_waits *)waits)->times);
    g_clear_pointer(&((struct lock_waits *)waits)->holds, g_array_unref);
}

GArray *lock_waits_new(void)
{
    GArray *list = g_array_new(false, false, sizeof(struct lock_waits));
    g_array_set_clear_func(list, lock_waits_clear);
    return list;
}

GArray *waits_find(struct analysis *all)
{
    const struct timeline *timeline = timeline_of(all);
    const struct waiting *waiting = timeline_waiting(all);
    GArray *by_lock = lock_waits_new();
    for (guint i = 0; i < waiting->locks->len; i++)
        g_array_append_vals(by_lock, &(struct lock_waits){lock_times_new(), LOCK_SPIN, 1}, 1);
    for (size_t i = 0; i < timeline->lane_count; i++)
        if (timeline->lanes[i].kinds & (KIND_BIT(KIND_SPIN) | KIND_BIT(KIND_LOCK)))
            add_lane(by_lock, all, &timeline->lanes[i], timeline->span);

    for (guint i = 1; i < by_lock->len; i++) {
        const struct lock *lock = &g_array_index(waiting->locks, struct lock, i);
        struct lock_waits *waits = &g_array_index(by_lock, struct lock_waits, i);
        if (lock->yield_ns > 0)
            allow_for_yields(all, lock, waits);
        if (lock_times_total(waits->times, ACTIVITY_ASLEEP) >
                lock_times_total(waits->times, ACTIVITY_RUNNING) ||
            lock->spin_ns + lock->yield_ns == 0)
            *waits = (struct lock_waits){waits->times, LOCK_FUTEX, 1};
        lock_times_sort(waits->times);
    }
    return by_lock;
}
