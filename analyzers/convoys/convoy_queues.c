// The locks that the kernel's evidence shows, and no machine code: see convoys.h.
//
// Waits are for one lock if they share:
// - a process, for mmap_lock;
// - a kind and a program, for another of the kernel's locks, such as i_rwsem;
// - a file, for flock and fcntl;
// - a futex word, or else a system call and a program, for a semaphore or any other sleep in the
//   middle of a turn. That is how PostgreSQL's row locks and LWLocks are found. Where a semaphore
//   is a thread's home, they must share the function that waits, too.
#include "analyzers/convoys/convoys.h"

#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/releases.h"
#include "analyzers/timeline/wait_frames.h"

// Sleeps are for a lock if their own threads ended this share of the waiting, and this share was
// spent behind a waiter that another thread let in.
#define MUTUAL_SHARE 0.75
#define QUEUED_SHARE 0.3

// Sleeps that are taken to be for one lock have one key.
struct queue_key {
    uint32_t scope;       // the process, or the main one of its pool; 0 for any
    uint32_t resource_id; // or else
    uint32_t word;        // as releases_shared_word gives it; or else
    GQuark syscall;
    uint32_t site; // where it is a thread's home
};

struct sorting {
    GArray *queues;        // struct lock_waits
    GHashTable *places;    // by struct queue_key: the position of its queue, plus one
    uint8_t *is_semaphore; // by stack id: 0 until that is known, and then one more than whether
    uint32_t *home_sites;  // by stack id: likewise, for home_site
    GArray *segments;      // room for one lane's
};

static GArray *times_of(struct sorting *sorting, struct queue_key key)
{
    g_autoptr(GBytes) bytes = g_bytes_new(&key, sizeof key);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(sorting->places, bytes));
    if (!place) {
        const struct lock_waits queue = {lock_times_new(), LOCK_FUTEX, 1,
                                         .resource_id = key.resource_id};
        place = g_array_append_val(sorting->queues, queue)->len;
        g_hash_table_insert(sorting->places, g_steal_pointer(&bytes), GUINT_TO_POINTER(place));
    }
    return g_array_index(sorting->queues, struct lock_waits, place - 1).times;
}

// One wait for a kernel lock may be many sleeps, each too short for a row.
static void add_kernel_locks(struct sorting *sorting, const struct analysis *all)
{
    const struct recording *recording = all->recording;
    for (size_t i = 0; i < recording->lock_wait_count; i++) {
        const struct lock_wait *wait = &recording->lock_waits[i];
        struct analysis *process = analysis_find(all, wait->process_id);
        if (wait->source != SOURCE_KERNEL_LOCKS || !wait->resource_id || !process)
            continue;
        const struct lane *lane = timeline_lane(timeline_of(process), wait->thread_id);
        struct span span = span_clip((struct span){wait->start_ns, wait->end_ns}, recording->range);
        if (!lane || lane->segments->len == 0 || span_length(span) == 0)
            continue;
        bool is_own = g_strcmp0(recording->resources[wait->resource_id].name, "mmap_lock") == 0;
        struct queue_key key = {(is_own ? process : process->pool)->process_id, wait->resource_id};
        struct lock_time time = {span.start_ns,   span.end_ns,
                                 wait->thread_id, wait->stack_id,
                                 ACTIVITY_ASLEEP, .waker_id = wait->holder_thread_id};
        g_array_append_val(times_of(sorting, key), time);
    }
}

// POSIX semaphores are futexes, which only the C library's frames tell from any other.
static bool waits_in_sem(const struct recording *recording, uint32_t stack_id)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_in_user_space(recording, stack_id), symbols);
    const uint32_t *ids = (const uint32_t *)symbols->data;
    for (guint i = 0; i < symbols->len && !symbol_is_own(recording, ids[i]); i++)
        if (g_pattern_match_simple("*sem_*wait*", recording->symbols[ids[i]].name))
            return true;
    return false;
}

// A semaphore may be all that its threads ever sleep on, and so pass for their home.
static bool is_on_a_semaphore(struct sorting *sorting, const struct recording *recording,
                              const struct long_wait *wait, uint32_t stack_id)
{
    if (!sorting->is_semaphore[stack_id])
        sorting->is_semaphore[stack_id] = 1 + waits_in_sem(recording, stack_id);
    return sorting->is_semaphore[stack_id] > 1 ||
           (wait->syscall && g_str_has_prefix(wait->syscall, "sem"));
}

// A program may wrap all its semaphores in one function. Taken together, workers and the thread
// that hands them jobs would wake one another, as the waiters for a lock do.
static uint32_t home_site(struct sorting *sorting, struct analysis *process, uint32_t stack_id)
{
    if (!sorting->home_sites[stack_id])
        sorting->home_sites[stack_id] =
            1 + stack_site(process->recording, frames_past_waiting(process, stack_id));
    return sorting->home_sites[stack_id] - 1;
}

// False if the sleep cannot be for a lock, or is for one that is known already.
static bool find_key(struct sorting *sorting, struct analysis *process, const struct segment *sleep,
                     struct queue_key *key)
{
    const struct recording *recording = process->recording;
    const struct long_wait *wait = segment_wait(recording, sleep);
    if (!wait || (sleep->kind != KIND_BLOCKED && sleep->kind != KIND_IDLE))
        return false;
    enum resource_kind on = recording->resources[wait->resource_id].kind;
    if (on == RESOURCE_FILE_LOCK) {
        *key = (struct queue_key){.resource_id = wait->resource_id};
        return true;
    }
    bool is_home = sleep->kind == KIND_IDLE;
    if (on != RESOURCE_OTHER || wait->ended_by != ENDED_BY_TASK || !wait->by_thread_id ||
        (is_home && !is_on_a_semaphore(sorting, recording, wait, sleep->stack_id)))
        return false;
    *key = (struct queue_key){.word = releases_shared_word(process, wait)};
    if (!key->word)
        *key = (struct queue_key){
            process->pool->process_id, .syscall = g_quark_from_string(wait->syscall),
            .site = is_home ? home_site(sorting, process, sleep->stack_id) : 0};
    return true;
}

static void add_sleeps(struct sorting *sorting, struct analysis *process, const struct lane *lane)
{
    GArray *segments = sorting->segments;
    lane_segments(lane, timeline_of(process)->span, segments);
    GArray *times = NULL;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        struct queue_key key;
        // A sleeper's wait goes on until it has a CPU again.
        if (segment->kind != KIND_RUNQUEUE)
            times = find_key(sorting, process, segment, &key) ? times_of(sorting, key) : NULL;
        if (!times)
            continue;
        struct lock_time time = lock_time_of(process, lane, segment);
        g_array_append_val(times, time);
        times = segment->kind == KIND_RUNQUEUE ? NULL : times;
    }
}

// Those that wait for a lock are woken by one another, and those that wait for jobs or results by
// strangers. At a barrier one of them wakes all the rest, as a lock may too; but threads that each
// serve clients of their own have no barriers.
static bool is_for_a_lock(struct analysis *all, const GArray *waits)
{
    g_autoptr(GArray) turns = lock_times_turns(waits);
    const struct lock_turn *turn = (const struct lock_turn *)turns->data;
    g_autoptr(GHashTable) waiters = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < turns->len; i++)
        g_hash_table_add(waiters, GUINT_TO_POINTER(turn[i].wait->thread_id));
    int64_t total_ns = 0, mutual_ns = 0, queued_ns = 0;
    for (guint i = 0; i < turns->len; i++) {
        const struct lock_time *wait = turn[i].wait, *ahead = i ? turn[i - 1].wait : NULL;
        int64_t length_ns = wait->end_ns - wait->start_ns;
        total_ns += length_ns;
        if (!g_hash_table_contains(waiters, GUINT_TO_POINTER(wait->waker_id)))
            continue;
        mutual_ns += length_ns;
        if (habit_of(all, wait->thread_id)->duty == DUTY_LOOP ||
            (ahead && ahead->end_ns > wait->start_ns && ahead->waker_id != wait->waker_id))
            queued_ns += length_ns;
    }
    return mutual_ns > MUTUAL_SHARE * total_ns && queued_ns > QUEUED_SHARE * total_ns;
}

GArray *queues_find(struct analysis *all)
{
    GArray *queues = lock_waits_new();
    g_autoptr(GHashTable) places =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autofree uint8_t *is_semaphore = g_new0(uint8_t, all->recording->stack_count);
    g_autofree uint32_t *home_sites = g_new0(uint32_t, all->recording->stack_count);
    g_autoptr(GArray) segments = segments_new();
    struct sorting sorting = {queues, places, is_semaphore, home_sites, segments};
    add_kernel_locks(&sorting, all);
    for (guint i = 0; all->recording->long_wait_count > 0 && i < all->processes->len; i++) {
        struct analysis *process = analysis_process(all, i);
        const struct timeline *timeline = timeline_of(process);
        for (size_t n = 0; n < timeline->lane_count; n++)
            add_sleeps(&sorting, process, &timeline->lanes[n]);
    }
    for (guint i = queues->len; i-- > 0;) {
        struct lock_waits *queue = &g_array_index(queues, struct lock_waits, i);
        queue->is_unmarked =
            all->recording->resources[queue->resource_id].kind != RESOURCE_KERNEL_LOCK;
        lock_times_sort(queue->times);
        if (!queue->resource_id && !is_for_a_lock(all, queue->times))
            g_array_remove_index_fast(queues, i);
    }
    return queues;
}
