// Who held a sleeping lock, by who woke its waiters: see convoys.h.
#include "analyzers/convoys/convoys.h"

// Wakers tell of the holders if they ended this share of the waiting.
#define WOKEN_WAITING_SHARE 0.5

struct hearing {
    struct analysis *all;
    uint32_t lock;
    bool is_kernels; // nobody holds it in user mode
    GArray *holds;
};

static void add_hold(const struct hearing *hearing, struct lock_time hold)
{
    const struct recording *recording = hearing->all->recording;
    bool is_in_user_mode = stack_in_user_space(recording, hold.stack_id) == hold.stack_id;
    if (hold.stack_id && hold.start_ns < hold.end_ns && !(hearing->is_kernels && is_in_user_mode))
        g_array_append_val(hearing->holds, hold);
}

// A turn may be shorter than the time between samples, so each counts for all of its weight.
static void add_running(const struct hearing *hearing, uint32_t thread_id, struct span turn)
{
    const struct recording *recording = hearing->all->recording;
    struct rows samples =
        row_index_within(recording, hearing->all->index->threads[thread_id].clock_samples, turn);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (!hearing->lock || sample->wait == WAIT_NONE ||
            timeline_waiting(hearing->all)->lock_of[samples.at[i]] != hearing->lock)
            add_hold(hearing, (struct lock_time){sample->time_ns - sample->weight, sample->time_ns,
                                                 thread_id, sample->stack_id, ACTIVITY_RUNNING});
    }
}

static void add_off_cpu(const struct hearing *hearing, uint32_t thread_id, struct span turn)
{
    const struct lane *lane = timeline_lane(timeline_of(hearing->all), thread_id);
    g_autoptr(GArray) segments = segments_new();
    if (lane)
        lane_segments(lane, turn, segments);
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        // It is then still waiting for this lock itself.
        bool waits = segment->kind == KIND_LOCK && segment->lock == hearing->lock;
        if (segment->activity >= ACTIVITY_RUNNABLE && !waits)
            add_hold(hearing, lock_time_of(hearing->all, lane, segment));
    }
}

GArray *holds_by_wakers(struct analysis *all, uint32_t lock, const struct lock_waits *waits,
                        enum holder_evidence *evidence)
{
    int64_t woken_ns = 0, owned_ns = 0;
    for (guint i = 0; i < waits->times->len; i++) {
        const struct lock_time *wait = &g_array_index(waits->times, struct lock_time, i);
        woken_ns += wait->waker_id ? wait->end_ns - wait->start_ns : 0;
        owned_ns += wait->goes_on ? wait->end_ns - wait->start_ns : 0;
    }
    int64_t waited_ns = lock_times_total(waits->times, ACTIVITY_ASLEEP) +
                        lock_times_total(waits->times, ACTIVITY_RUNNING);
    if (woken_ns <= WOKEN_WAITING_SHARE * waited_ns)
        return NULL;
    *evidence = owned_ns > woken_ns / 2 ? HOLDER_OWNER : HOLDER_WAKER;

    const struct hearing hearing = {all, lock,
                                    all->recording->resources[waits->resource_id].kind ==
                                            RESOURCE_KERNEL_LOCK &&
                                        analysis_has(all, SOURCE_KERNEL_SAMPLES),
                                    lock_times_new()};
    g_autoptr(GArray) turns = lock_times_turns(waits->times);
    for (guint i = 0; i < turns->len; i++) {
        const struct lock_turn *turn = &g_array_index(turns, struct lock_turn, i);
        add_running(&hearing, turn->wait->waker_id, turn->span);
        add_off_cpu(&hearing, turn->wait->waker_id, turn->span);
    }
    lock_times_sort(hearing.holds);
    return hearing.holds;
}
