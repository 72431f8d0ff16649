// Who held a lock: see convoys.h.
//
// The best evidence is the recorder's marks, from breakpoints on the lock's word
// (profiler/sources/holders.h). A marked stack holds the lock whether it runs, sleeps or is
// preempted. Failing that, the holder is the waker, if threads of the target ended half of the
// waiting; then the owner that a glibc mutex or the GIL names, if it is the GIL or most of the
// waiting had not ended; and last, as only likely, the code that waiters ran while another waited.
// MCS locks and locks that sleep between attempts have no address.
#include "analyzers/convoys/convoys.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/wait_names.h"

struct inquiry {
    struct analysis *all;
    const struct recording *recording;
    const struct row_index *index;
    const struct timeline *timeline;
    const struct waiting *waiting;
    const struct lock *lock;
    uint32_t lock_index;
    bool *stacks;                // by id: it was seen to hold the lock
    bool *threads;               // by id: it held the lock, or waited for it
    const GArray *switch_stacks; // the set of times with a stack at each switch
    GArray *holds;
    // These are NULL if some stack was seen to hold it.
    const GArray *waited;       // the set of times when any thread waited
    const struct tally *leaves; // from weigh_leaves
};

// The recorder learns where the critical section is as it goes, so what it marked in one sample
// holds for the earlier ones with that stack. Returns whether it marked any.
static bool find_marks(struct inquiry *inquiry)
{
    const struct recording *recording = inquiry->recording;
    bool any = false;
    for (size_t i = 0; inquiry->lock->has_word && i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (inquiry->waiting->lock_of[i] != inquiry->lock_index || sample->wait != WAIT_NONE ||
            !sample->address)
            continue;
        inquiry->threads[sample->thread_id] = true;
        if (recording->events[sample->event_id].kind != EVENT_LOCK_RELEASE &&
            inquiry->waiting->kinds[i] == KIND_WORKING)
            inquiry->stacks[sample->stack_id] = any = true;
    }
    return any;
}

// Whether the holders' threads ran the same stacks under other locks too, as under a table's
// stripes, between the first and the last of the set `waited`. Which of them a sample held is then
// the recorder's guess.
static bool marks_are_guesses(const struct inquiry *inquiry, const GArray *waited)
{
    const struct span *all = (const struct span *)waited->data;
    const struct span contended = {all[0].start_ns, all[waited->len - 1].end_ns};
    const struct recording *recording = inquiry->recording;
    size_t marks = 0, others = 0;
    for (size_t i = 0; i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (sample->wait != WAIT_NONE || !sample->address || !inquiry->threads[sample->thread_id] ||
            !inquiry->stacks[sample->stack_id] || !span_contains(contended, sample->time_ns))
            continue;
        marks++;
        others += inquiry->waiting->lock_of[i] != inquiry->lock_index;
    }
    return (double)others > HOLDER_OTHER_LOCKS_SHARE * (double)marks;
}

// By leaf function, four times its samples that do not wait, less those that do. It is negative for
// a lock's own functions, whose few other samples are no sign of holding it.
static struct tally *weigh_leaves(const struct inquiry *inquiry)
{
    struct tally *leaves = tally_new();
    for (size_t t = 0; t < inquiry->timeline->lane_count; t++) {
        uint32_t thread_id = inquiry->timeline->lanes[t].thread_id;
        struct rows samples = inquiry->index->threads[thread_id].clock_samples;
        for (size_t i = 0; inquiry->threads[thread_id] && i < samples.count; i++) {
            const struct sample *sample = &inquiry->recording->samples[samples.at[i]];
            tally_add(leaves, stack_leaf(inquiry->recording, sample->stack_id),
                      sample->wait == WAIT_NONE ? 4 : -1);
        }
    }
    return leaves;
}

static bool may_hold(const struct inquiry *inquiry, const struct lane *lane, size_t row)
{
    const struct sample *sample = &inquiry->recording->samples[row];
    if (sample->wait != WAIT_NONE ||
        (sample->address && inquiry->waiting->lock_of[row] != inquiry->lock_index))
        return false;
    if (!inquiry->waited)
        return inquiry->stacks[sample->stack_id];
    struct wait_names names = wait_names_of(inquiry->recording, sample->stack_id);
    return ranges_contain(inquiry->waited, sample->time_ns) && names.role == NAMED_NOTHING &&
           !names.spins &&
           tally_get(inquiry->leaves, stack_leaf(inquiry->recording, sample->stack_id)) > 0 &&
           !ranges_contain(lane->stopped, sample->time_ns);
}

static void add_running(struct inquiry *inquiry, const struct lane *lane)
{
    struct rows samples = inquiry->index->threads[lane->thread_id].clock_samples;
    int64_t previous_ns = INT64_MIN;
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &inquiry->recording->samples[samples.at[i]];
        int64_t start_ns = sample->time_ns - sample->weight;
        bool follows = start_ns - sample->weight / 4 <= previous_ns; // timers jitter
        struct lock_time hold = {follows ? previous_ns : start_ns, sample->time_ns, lane->thread_id,
                                 sample->stack_id, ACTIVITY_RUNNING};
        if (may_hold(inquiry, lane, samples.at[i]))
            g_array_append_val(inquiry->holds, hold);
        previous_ns = sample->time_ns;
    }
}

// With no stack at each switch, a preempted thread has that of its latest sample, which is no guide
// where threads give up their CPU as they wait.
static void add_off_cpu(struct inquiry *inquiry, const struct lane *lane)
{
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        struct lock_time hold = lock_time_of(inquiry->all, lane, segment);
        bool is_told = segment->activity == ACTIVITY_ASLEEP || !inquiry->lock->yield_ns ||
                       ranges_contain(inquiry->switch_stacks, segment->start_ns);
        if (segment->activity >= ACTIVITY_RUNNABLE && is_told && inquiry->stacks[segment->stack_id])
            g_array_append_val(inquiry->holds, hold);
    }
}

GArray *holds_find(struct analysis *all, uint32_t lock, const GArray *waits, bool *seen)
{
    const struct recording *recording = all->recording;
    g_autofree bool *stacks = g_new0(bool, recording->stack_count);
    g_autofree bool *threads = g_new0(bool, recording->thread_count);
    g_autoptr(GArray) waited = spans_new();
    for (guint i = 0; i < waits->len; i++) {
        const struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        threads[wait->thread_id] = true;
        g_array_append_vals(waited, &(struct span){wait->start_ns, wait->end_ns}, 1);
    }
    spans_unite(waited);

    const struct timeline *timeline = timeline_of(all);
    const struct waiting *waiting = timeline_waiting(all);
    g_autoptr(GArray) exact = analysis_covered(all, SOURCE_SWITCH_STACKS, EVIDENCE_EXACT);
    struct inquiry inquiry = {all,
                              recording,
                              all->index,
                              timeline,
                              waiting,
                              &g_array_index(waiting->locks, struct lock, lock),
                              lock,
                              stacks,
                              threads,
                              .switch_stacks = exact,
                              .holds = lock_times_new()};
    *seen = find_marks(&inquiry);
    inquiry.waited = *seen ? NULL : waited;
    g_autoptr(Tally) leaves = *seen ? NULL : weigh_leaves(&inquiry);
    inquiry.leaves = leaves;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        if (!threads[timeline->lanes[i].thread_id])
            continue;
        add_running(&inquiry, &timeline->lanes[i]);
        add_off_cpu(&inquiry, &timeline->lanes[i]);
    }
    lock_times_sort(inquiry.holds);
    *seen = *seen && waited->len > 0 && !marks_are_guesses(&inquiry, waited);
    return inquiry.holds;
}
