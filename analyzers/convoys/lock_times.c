#include "analyzers/convoys/lock_times.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/releases.h"

struct lock_time lock_time_of(struct analysis *analysis, const struct lane *lane,
                              const struct segment *segment)
{
    const struct long_wait *wait = segment_wait(analysis->recording, segment);
    uint32_t owner_id = releases_owner(analysis, segment);
    bool is_woken = wait && wait->state != OFF_CPU_RUNNABLE && wait->ended_by == ENDED_BY_TASK &&
                    wait->end_ns == segment->end_ns;
    return (struct lock_time){segment->start_ns,
                              segment->end_ns,
                              lane->thread_id,
                              segment->stack_id,
                              segment->activity,
                              segment->estimated && segment->activity == ACTIVITY_ASLEEP,
                              is_woken ? wait->by_thread_id : owner_id,
                              owner_id != 0};
}

GArray *lock_times_new(void)
{
    return g_array_new(false, false, sizeof(struct lock_time));
}

void lock_times_sort(GArray *times)
{
    g_array_sort(times, time_compare);
}

GArray *lock_times_within(const GArray *times, const GArray *ranges)
{
    GArray *parts = lock_times_new();
    size_t range_bytes = g_array_get_element_size((GArray *)ranges);
    for (guint i = 0; i < times->len; i++) {
        struct lock_time time = g_array_index(times, struct lock_time, i), part = time;
        for (size_t n = ranges_seek(ranges, time.start_ns); n < ranges->len; n++) {
            const struct span *range = (const struct span *)(ranges->data + n * range_bytes);
            if (range->start_ns >= time.end_ns)
                break;
            part.start_ns = MAX(time.start_ns, range->start_ns);
            part.end_ns = MIN(time.end_ns, range->end_ns);
            g_array_append_val(parts, part);
        }
    }
    lock_times_sort(parts);
    return parts;
}

int64_t lock_times_total(const GArray *times, enum activity activity)
{
    int64_t total_ns = 0;
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        total_ns += time->activity == activity ? lock_time_ns(time) : 0;
    }
    return total_ns;
}

int64_t lock_times_length(const GArray *times)
{
    int64_t length_ns = 0, done_ns = INT64_MIN;
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        length_ns += span_length((struct span){MAX(done_ns, time->start_ns), time->end_ns});
        done_ns = MAX(done_ns, time->end_ns);
    }
    return length_ns;
}

bool lock_times_are_estimated(const GArray *times)
{
    int64_t lead_ns = 0;
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        if (time->activity != ACTIVITY_RUNNABLE)
            lead_ns += (time->estimated ? 1 : -1) * (time->end_ns - time->start_ns);
    }
    return lead_ns > 0;
}

static unsigned most_at_once(const GArray *times)
{
    struct change {
        int64_t time_ns, count;
    };
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct change));
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        int64_t count = 1 + (int64_t)time->others;
        // One that ends as another begins is not beside it.
        const struct change both[] = {{time->start_ns, count}, {time->end_ns - 1, -count}};
        g_array_append_vals(changes, both, G_N_ELEMENTS(both));
    }
    g_array_sort(changes, time_compare);
    int64_t count = 0, most = 0;
    for (guint i = 0; i < changes->len; i++) {
        count += g_array_index(changes, struct change, i).count;
        most = MAX(most, count);
    }
    return (unsigned)MIN(most, INT_MAX);
}

unsigned lock_times_threads(const GArray *times)
{
    if (times->len && !g_array_index(times, struct lock_time, 0).thread_id)
        return most_at_once(times);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < times->len; i++)
        g_hash_table_add(threads,
                         GUINT_TO_POINTER(g_array_index(times, struct lock_time, i).thread_id));
    return g_hash_table_size(threads);
}

GArray *lock_times_processes(const GArray *times, const struct recording *recording)
{
    g_autoptr(Tally) processes = tally_new();
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        tally_add(processes, recording->threads[time->thread_id].process_id,
                  time->end_ns - time->start_ns);
    }
    return tally_shares(processes);
}

struct tally *lock_times_blame(const GArray *times)
{
    g_autoptr(Tally) rest = tally_new();
    g_autoptr(Tally) runnable = tally_new();
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        tally_add(time->activity == ACTIVITY_RUNNABLE ? runnable : rest, time->stack_id,
                  lock_time_ns(time));
    }
    struct tally *all = tally_new();
    tally_spread(all, tally_total(rest) > 0 ? rest : runnable,
                 tally_total(rest) + tally_total(runnable));
    return all;
}

static int compare_ends(const void *left, const void *right)
{
    return time_compare(&((const struct lock_turn *)left)->span.end_ns,
                        &((const struct lock_turn *)right)->span.end_ns);
}

GArray *lock_times_turns(const GArray *waits)
{
    GArray *turns = g_array_new(false, false, sizeof(struct lock_turn));
    for (guint i = 0; i < waits->len; i++) {
        const struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        struct lock_turn turn = {{wait->start_ns, wait->end_ns}, wait};
        if (wait->waker_id)
            g_array_append_val(turns, turn);
    }
    g_array_sort(turns, compare_ends);
    struct lock_turn *all = (struct lock_turn *)turns->data;
    for (guint i = 1; i < turns->len; i++)
        all[i].span.start_ns = MAX(all[i].span.start_ns, all[i - 1].span.end_ns);
    return turns;
}

GArray *lock_times_runs(const GArray *times, int64_t gap_ns)
{
    GArray *runs = g_array_new(false, false, sizeof(struct lock_run));
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL); // by thread: its run, plus one
    for (guint i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        void *thread = GUINT_TO_POINTER(time->thread_id);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(latest, thread));
        if (time->end_ns <= time->start_ns)
            continue;
        if (!place ||
            g_array_index(runs, struct lock_run, place - 1).span.end_ns + gap_ns < time->start_ns) {
            g_array_append_vals(runs, &(struct lock_run){{time->start_ns, time->end_ns}}, 1);
            g_hash_table_insert(latest, thread, GUINT_TO_POINTER(place = runs->len));
        }
        struct lock_run *run = &g_array_index(runs, struct lock_run, place - 1);
        run->span.end_ns = MAX(run->span.end_ns, time->end_ns);
        run->ns += time->activity == ACTIVITY_RUNNABLE ? 0 : time->end_ns - time->start_ns;
    }
    return runs;
}
