#include "analyzers/convoys/convoys.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/backlog.h"

// A sleeping lock's likely holders must have run for this share of the time that it was waited for.
#define LIKELY_HOLDER_SHARE 0.1

const char *const lock_kind_names[] = {"spin", "yield", "futex", NULL};
const char *const holder_evidence_names[] = {"likely", "breakpoint", "waker", "owner", NULL};
const char *const growing_names[] = {"nothing", "hold_ns", "held_share",
                                     "wait_ns", "waiters", NULL};

static const char *name_of(const struct recording *recording, const struct convoy *convoy)
{
    for (size_t i = 0; convoy->address && i < recording->lock_name_count; i++) {
        const struct lock_name *row = &recording->lock_names[i];
        if (row->process_id == convoy->process_id && row->address == convoy->address)
            return row->name;
    }
    return recording->resources[convoy->resource_id].name;
}

// Whether the samples of its short sleeps are enough to go by. Each stands for much sleep, so in a
// server that mostly idles a few that fall on a lock by chance would look like an episode.
static bool is_well_sampled(struct analysis *analysis, uint32_t lock, const GArray *episodes)
{
    const struct recording *recording = analysis->recording;
    const struct waiting *waiting = timeline_waiting(analysis);
    size_t count = 0;
    for (size_t i = 0; i < recording->sample_count; i++)
        count += waiting->lock_of[i] == lock && waiting->kinds[i] == KIND_LOCK &&
                 ranges_contain(episodes, recording->samples[i].time_ns);
    return count >= (size_t)EPISODE_LEAST_SAMPLES * episodes->len;
}

// Sleeping locks that are seldom handed over need a greater share: see FEW_SLEEPS.
static bool is_too_slight(const struct timeline *timeline, const struct convoy *convoy)
{
    if (convoy->kind != LOCK_FUTEX || lock_times_are_estimated(convoy->waits))
        return false;
    unsigned sleeps = 0;
    for (guint i = 0; i < convoy->waits->len; i++) {
        const struct lock_time *wait = &g_array_index(convoy->waits, struct lock_time, i);
        // Switches are shed only when there are very many.
        if (!ranges_contain(timeline_lane(timeline, wait->thread_id)->scheduled, wait->start_ns))
            return false;
        sleeps += wait->activity == ACTIVITY_ASLEEP;
    }
    double least_share = sleeps < FEW_SLEEPS / 10 ? VERY_FEW_SLEEPS_SHARE : FEW_SLEEPS_SHARE;
    return sleeps < FEW_SLEEPS && convoy->wasted_ns < least_share * convoy->busy_ns;
}

// In a server that keeps up, threads sleep a little on a lock in most requests, and are idle again
// before it can add up. Spinning costs CPU time whether it is felt or not.
static bool is_unfelt(const struct timeline *timeline, const struct convoy *convoy)
{
    if (convoy->kind != LOCK_FUTEX || convoy->wasted_ns >= UNFELT_WAITING_SHARE * convoy->busy_ns)
        return false;
    struct waiter {
        struct backlog backlog;
        int64_t waited_until_ns;
    };
    g_autoptr(GHashTable) waiters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    int64_t felt_ns = 0;
    for (guint i = 0; i < convoy->waits->len; i++) {
        const struct lock_time *wait = &g_array_index(convoy->waits, struct lock_time, i);
        struct waiter *waiter = g_hash_table_lookup(waiters, GUINT_TO_POINTER(wait->thread_id));
        if (!waiter) {
            waiter = g_new(struct waiter, 1);
            *waiter = (struct waiter){.waited_until_ns = wait->start_ns};
            g_hash_table_insert(waiters, GUINT_TO_POINTER(wait->thread_id), waiter);
        }
        const struct lane *lane = timeline_lane(timeline, wait->thread_id);
        int64_t relief_ns =
            backlog_relief(lane, (struct span){waiter->waited_until_ns, wait->start_ns});
        bool coarse = wait->estimated || !ranges_contain(lane->scheduled, wait->start_ns);
        felt_ns += backlog_add(&waiter->backlog, relief_ns, wait->end_ns - wait->start_ns, coarse);
        waiter->waited_until_ns = wait->end_ns;
    }
    return felt_ns < CONVOY_FELT_SHARE * convoy->wasted_ns;
}

// Sets `process_id` to the one of the analysis's that waited longest, if any did, and
// `process_ids`.
static void find_processes(struct convoy *convoy, const struct analysis *analysis)
{
    g_autoptr(GArray) shares = lock_times_processes(convoy->waits, analysis->recording);
    convoy->process_ids = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < shares->len; i++) {
        uint32_t id = g_array_index(shares, struct share, i).id;
        g_array_append_val(convoy->process_ids, id);
        if (!convoy->process_id && analysis_find(analysis, id))
            convoy->process_id = id;
    }
}

// Breakpoints show the critical section itself, and wakers only who came out of it.
static GArray *find_holds(struct analysis *all, uint32_t lock, const struct lock_waits *waits,
                          enum holder_evidence *evidence)
{
    bool seen = false;
    g_autoptr(GArray) sampled =
        lock ? holds_find(all, lock, waits->times, &seen) : lock_times_new();
    *evidence = seen ? HOLDER_BREAKPOINT : HOLDER_LIKELY;
    GArray *woken = seen ? NULL : holds_by_wakers(all, lock, waits, evidence);
    // Sleepers' own threads hardly ran, so the holder was asleep, or was none of them.
    if (!seen && waits->kind == LOCK_FUTEX &&
        lock_times_total(sampled, ACTIVITY_RUNNING) <
            LIKELY_HOLDER_SHARE * lock_times_length(waits->times))
        g_array_set_size(sampled, 0);
    return woken ? woken : g_steal_pointer(&sampled);
}

// `lock` is one of waiting.locks, or 0 for a queue.
static void add_convoy(GArray *convoys, struct analysis *analysis, uint32_t lock,
                       const struct lock_waits *found)
{
    const struct timeline *timeline = timeline_of(analysis->all);
    const struct waiting *waiting = timeline_waiting(analysis);
    const GArray *waits = found->times;
    int64_t total_ns =
        lock_times_total(waits, ACTIVITY_RUNNING) + lock_times_total(waits, ACTIVITY_ASLEEP);
    if (found->weight * total_ns < EPISODE_LEAST_WAITERS * EPISODE_LEAST_NS)
        return;
    g_autoptr(GArray) episodes = episodes_find(timeline, found);
    if (episodes->len == 0)
        return;
    struct convoy convoy = {found->kind, .resource_id = found->resource_id,
                            .found_by = !lock ? "kernel"
                                        : g_array_index(waiting->locks, struct lock, lock).by_name
                                            ? "name"
                                            : "code",
                            .waits = lock_times_within(waits, episodes)};
    convoy.threads = lock_times_threads(convoy.waits);
    for (guint i = 0; i < episodes->len; i++) {
        convoy.wasted_ns += g_array_index(episodes, struct episode, i).wasted_ns;
        convoy.busy_ns += g_array_index(episodes, struct episode, i).busy_ns;
    }
    convoy.least_wasted_ns = convoy.wasted_ns - (int64_t)(found->doubt * (double)convoy.wasted_ns);
    find_processes(&convoy, analysis);
    if (!convoy.process_id || is_too_slight(timeline, &convoy) || is_unfelt(timeline, &convoy) ||
        (lock_times_are_estimated(convoy.waits) && !is_well_sampled(analysis, lock, episodes))) {
        g_array_unref(convoy.process_ids);
        g_array_unref(convoy.waits);
        return;
    }
    convoy.address = waiting_address(waiting, convoy.process_id, lock);
    convoy.symbol = name_of(analysis->recording, &convoy);
    g_autoptr(GArray) holds = find_holds(analysis->all, lock, found, &convoy.holder_evidence);
    convoy.holds = lock_times_within(holds, episodes);
    convoy.episodes = g_steal_pointer(&episodes);
    convoy_find_growth(&convoy, analysis, waits, holds);
    g_array_append_val(convoys, convoy);
}

static void convoy_clear(void *data)
{
    struct convoy *convoy = data;
    g_array_unref(convoy->process_ids);
    g_array_unref(convoy->episodes);
    g_array_unref(convoy->waits);
    g_array_unref(convoy->holds);
}

static int compare_convoys(const void *left, const void *right)
{
    const struct convoy *a = left, *b = right;
    return (a->wasted_ns < b->wasted_ns) - (a->wasted_ns > b->wasted_ns);
}

static void *convoys_run(struct analysis *analysis)
{
    g_autoptr(GArray) all = waits_find(analysis->all);
    const struct waiting *waiting = timeline_waiting(analysis);
    GArray *convoys = g_array_new(false, false, sizeof(struct convoy));
    g_array_set_clear_func(convoys, convoy_clear);
    for (guint i = 1; i < all->len; i++)
        if (lock_changes_hands(&g_array_index(waiting->locks, struct lock, i)))
            add_convoy(convoys, analysis, i, &g_array_index(all, struct lock_waits, i));
    g_autoptr(GArray) queues = queues_find(analysis->all);
    for (guint i = 0; i < queues->len; i++)
        add_convoy(convoys, analysis, 0, &g_array_index(queues, struct lock_waits, i));
    g_array_sort(convoys, compare_convoys);
    return convoys;
}

const GArray *convoys_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {convoys_run, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &analyzer);
}
