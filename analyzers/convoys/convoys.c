// A convoy is an episode in which two or more threads wait for one lock, waiting takes a share of
// their time on a CPU or asleep on a lock, and the lock changes hands: it is seen to be given up,
// or its waiters are next seen in other code. thresholds.h has the figures. A sleeping lock needs a
// greater share if its sleeps are few, since the stages of a pipeline hand work over that way, or
// if they are not felt, since a server that keeps up sleeps briefly on locks in most requests.
// Goroutines need the share for few sleeps.
//
// Workers that take a lock to look at an empty queue do contend for it, and are a convoy.
// tests/workloads/convoy.c and no_convoy.c have an example of each thing that is one, and that is
// not.
#include "analyzers/convoys/convoys.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/backlog.h"
#include "analyzers/timeline/owners.h"
#include "analyzers/timeline/wait_frames.h"

// A sleeping lock's likely holders must have run for this share of the time that it was waited for.
#define LIKELY_HOLDER_SHARE 0.1

const char *const holder_evidence_names[] = {"likely", "breakpoint", "waker", "owner", NULL};
const char *const growing_names[] = {"nothing", "hold_ns", "held_share",
                                     "wait_ns", "waiters", NULL};

const char *convoy_kind_name(const struct convoy *convoy)
{
    static const char *const names[] = {"spin", "yield", "futex"};
    return convoy->is_runtimes ? "runtime" : names[convoy->kind];
}

// Whether the samples of its short sleeps are enough to go by. Each stands for much sleep, so in a
// server that mostly idles a few that fall on a lock by chance would look like an episode.
// The samples of sleeps that have rows stand for nothing else, and do not count.
static bool is_well_sampled(struct analysis *analysis, uint32_t lock, const GArray *episodes)
{
    const struct recording *recording = analysis->recording;
    const struct waiting *waiting = timeline_waiting(analysis);
    size_t count = 0;
    for (size_t i = 0; i < recording->sample_count; i++)
        count += waiting->lock_of[i] == lock && waiting->kinds[i] == KIND_LOCK &&
                 recording->events[recording->samples[i].event_id].kind == EVENT_ASLEEP &&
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
// before it can add up. Spinning costs CPU time whether it is felt or not. A great share of sleep
// tells of a convoy too, except on an interpreter's lock: each thread that another wakes asks for
// it.
static bool is_unfelt(const struct timeline *timeline, const struct convoy *convoy,
                      const struct lock *lock)
{
    if (convoy->kind != LOCK_FUTEX ||
        (!lock->names_owner && convoy->wasted_ns >= UNFELT_WAITING_SHARE * convoy->busy_ns))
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

// An owner is sampled all the time, and counts only while it is waited for.
static GArray *holds_by_owners(const GArray *tenures, const GArray *waits)
{
    g_autoptr(GArray) holds = lock_times_new(), waited = spans_new();
    for (guint i = 0; i < tenures->len; i++) {
        const struct tenure *tenure = &g_array_index(tenures, struct tenure, i);
        struct lock_time hold = {tenure->start_ns, tenure->end_ns, tenure->thread_id,
                                 tenure->stack_id,
                                 tenure->segment ? tenure->segment->activity : ACTIVITY_RUNNING};
        g_array_append_val(holds, hold);
    }
    for (guint i = 0; i < waits->len; i++) {
        const struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        g_array_append_vals(waited, &(struct span){wait->start_ns, wait->end_ns}, 1);
    }
    spans_unite(waited);
    return lock_times_within(holds, waited);
}

// Breakpoints show the critical section itself, and wakers only who came out of it.
static GArray *find_holds(struct analysis *all, uint32_t lock, const struct lock_waits *waits,
                          enum holder_evidence *evidence)
{
    if (owners_of(all, lock)) {
        *evidence = HOLDER_OWNER;
        return holds_by_owners(owners_of(all, lock), waits->times);
    }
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

// False if its waiting is not enough for a convoy.
static bool describe_threads(struct convoy *convoy, struct analysis *analysis, uint32_t lock,
                             const struct lock_waits *found)
{
    const struct timeline *timeline = timeline_of(analysis->all);
    const struct waiting *waiting = timeline_waiting(analysis);
    const struct lock *known = &g_array_index(waiting->locks, struct lock, lock);
    find_processes(convoy, analysis);
    if (!convoy->process_id || is_too_slight(timeline, convoy) ||
        is_unfelt(timeline, convoy, known) ||
        (lock_times_are_estimated(convoy->waits) &&
         !is_well_sampled(analysis, lock, convoy->episodes)))
        return false;
    convoy->found_by = !lock                ? "kernel"
                       : known->by_name     ? "name"
                       : known->names_owner ? "runtime"
                                            : "code";
    convoy->is_runtimes = lock && known->is_runtimes && convoy->kind == LOCK_FUTEX;
    convoy->address = waiting_address(waiting, convoy->process_id, lock);
    g_autoptr(GArray) holds = find_holds(analysis->all, lock, found, &convoy->holder_evidence);
    convoy->holds = lock_times_within(holds, convoy->episodes);
    convoy_find_growth(convoy, analysis, found->times, holds);
    return true;
}

// Likewise. Tasks have no turns to show whether their waits were felt, and a look may fall on a
// brief one by chance. So they have to wait about as much as they work, at many looks.
static bool describe_tasks(struct convoy *convoy, struct analysis *analysis,
                           const struct lock_waits *found)
{
    convoy->process_id = found->tasks_of->process_id;
    convoy->process_ids =
        g_array_append_val(g_array_new(false, false, sizeof(uint32_t)), convoy->process_id);
    if (!analysis_find(analysis, convoy->process_id) ||
        convoy->wasted_ns < FEW_SLEEPS_SHARE * convoy->busy_ns ||
        lock_times_length(convoy->waits) < EPISODE_LEAST_NS * (int64_t)convoy->episodes->len)
        return false;
    convoy->found_by = "runtime";
    convoy->is_runtimes = convoy->is_of_tasks = true;
    convoy->address = found->address;
    convoy->holds = lock_times_within(found->holds, convoy->episodes);
    convoy->holder_evidence = convoy->holds->len ? HOLDER_WAKER : HOLDER_LIKELY;
    tasks_judge_holds(found->tasks_of, convoy->holds);
    return true;
}

// The innermost of the waiters' own functions that has a name, and is not how the program does all
// its waiting.
static uint32_t find_site(struct analysis *analysis, const GArray *waits)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(Tally) stacks = lock_times_blame(waits);
    uint32_t stack_id = frames_past_waiting(analysis, tally_leader(stacks, recording).id);
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id)
        if (words_is_named(recording, stack_site(recording, id)))
            return stack_site(recording, id);
    return stack_site(recording, stack_id);
}

static void convoy_clear(void *data)
{
    struct convoy *convoy = data;
    g_clear_pointer(&convoy->process_ids, g_array_unref);
    g_array_unref(convoy->episodes);
    g_array_unref(convoy->waits);
    g_clear_pointer(&convoy->holds, g_array_unref);
}

// `lock` is one of waiting.locks, or 0 for any other.
static void add_convoy(GArray *convoys, struct analysis *analysis, uint32_t lock,
                       const struct lock_waits *found)
{
    const struct recording *recording = analysis->recording;
    const GArray *waits = found->times;
    int64_t total_ns =
        lock_times_total(waits, ACTIVITY_RUNNING) + lock_times_total(waits, ACTIVITY_ASLEEP);
    if (found->weight * total_ns < EPISODE_LEAST_WAITERS * EPISODE_LEAST_NS)
        return;
    struct convoy convoy = {found->kind, .resource_id = found->resource_id,
                            .episodes = episodes_find(timeline_of(analysis->all), found)};
    convoy.waits = lock_times_within(waits, convoy.episodes);
    convoy.threads = lock_times_threads(convoy.waits);
    for (guint i = 0; i < convoy.episodes->len; i++) {
        convoy.wasted_ns += g_array_index(convoy.episodes, struct episode, i).wasted_ns;
        convoy.busy_ns += g_array_index(convoy.episodes, struct episode, i).busy_ns;
    }
    convoy.least_wasted_ns = convoy.wasted_ns - (int64_t)(found->doubt * (double)convoy.wasted_ns);
    if (convoy.episodes->len == 0 ||
        !(found->tasks_of ? describe_tasks(&convoy, analysis, found)
                          : describe_threads(&convoy, analysis, lock, found))) {
        convoy_clear(&convoy);
        return;
    }
    convoy.symbol = recording_lock_name(recording, convoy.process_id, convoy.address)
                        ?: recording->resources[convoy.resource_id].name;
    convoy.site = find_site(analysis, convoy.waits);
    g_array_append_val(convoys, convoy);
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
    g_autoptr(GArray) tasks = tasks_find(analysis->all);
    for (guint i = 0; i < tasks->len; i++)
        add_convoy(convoys, analysis, 0, &g_array_index(tasks, struct lock_waits, i));
    g_array_sort(convoys, compare_convoys);
    return convoys;
}

const GArray *convoys_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {convoys_run, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &analyzer);
}
