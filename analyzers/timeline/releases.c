#include "analyzers/timeline/releases.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/lock_words.h"

// A thread that is back in a sleep after running for no longer has only looked round. So has one
// that slept this many times as long, since its waits for a CPU may be too short for rows.
#define GLANCE_NS NS_PER_MS
#define GLANCE_RATIO 20

struct release {
    int64_t time_ns;
    uint32_t queue, row;
};

struct releases {
    uint32_t *queues; // by row of long_waits: what it sleeps on; 0 if that cannot be told
    uint32_t *lasts;  // likewise: the row of the last sleep of its wait, which may be itself
    bool *is_shared;  // by queue: two threads have slept in it at once
    GArray *list;     // struct release, in the order of compare_releases
};

static int compare_releases(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    if (a->queue != b->queue)
        return a->queue < b->queue ? -1 : 1;
    return a->time_ns != b->time_ns ? time_compare(a, b) : (a->row > b->row) - (a->row < b->row);
}

// A kernel lock has no address in a recording. A process has one mmap_lock, and a descriptor leads
// to one inode's. They are numbered as words in the kernel's half of the address space.
static uint64_t address_of(const struct recording *recording, const struct long_wait *wait)
{
    const struct resource *resource = &recording->resources[wait->resource_id];
    if (resource->kind != RESOURCE_KERNEL_LOCK)
        return wait->address;
    if (g_strcmp0(resource->name, "mmap_lock") == 0)
        return UINT64_MAX;
    bool is_inode = g_strcmp0(resource->name, "i_rwsem") == 0 && wait->descriptor >= 0;
    return is_inode ? UINT64_MAX - 1 - (uint64_t)wait->descriptor : 0;
}

static bool is_resumed(const struct long_wait *sleep, const struct long_wait *next,
                       int64_t queued_ns)
{
    bool is_same_place = sleep->stack_id && next->stack_id
                             ? sleep->stack_id == next->stack_id
                             : sleep->address && sleep->address == next->address;
    return sleep->ended_by == ENDED_BY_TIMER && is_same_place && sleep->address == next->address &&
           next->start_ns - sleep->end_ns - queued_ns <=
               MAX(GLANCE_NS, (sleep->end_ns - sleep->start_ns) / GLANCE_RATIO);
}

static void find_lasts(const struct recording *recording, struct rows rows, uint32_t *lasts)
{
    const struct long_wait *next = NULL;
    int64_t queued_ns = 0;
    for (size_t i = rows.count; i-- > 0;) {
        const struct long_wait *wait = &recording->long_waits[rows.at[i]];
        lasts[rows.at[i]] = rows.at[i];
        if (wait->state == OFF_CPU_RUNNABLE) {
            queued_ns += wait->end_ns - wait->start_ns;
            continue;
        }
        if (next && is_resumed(wait, next, queued_ns))
            lasts[rows.at[i]] = lasts[next - recording->long_waits];
        next = wait;
        queued_ns = 0;
    }
}

static void *releases_run(struct analysis *all)
{
    const struct recording *recording = all->recording;
    struct releases *releases = g_new(struct releases, 1);
    *releases = (struct releases){g_new0(uint32_t, recording->long_wait_count),
                                  g_new0(uint32_t, recording->long_wait_count),
                                  g_new0(bool, recording->long_wait_count + 1),
                                  g_array_new(false, false, sizeof(struct release))};
    for (size_t id = 0; id < recording->thread_count; id++)
        find_lasts(recording, all->index->threads[id].long_waits, releases->lasts);
    g_autofree const struct long_wait **latest =
        g_new0(const struct long_wait *, recording->long_wait_count + 1);
    g_autoptr(LockWords) words = lock_words_new(recording);
    for (uint32_t row = 0; row < recording->long_wait_count; row++) {
        const struct long_wait *wait = &recording->long_waits[row];
        uint64_t address = address_of(recording, wait);
        if (!address || wait->state == OFF_CPU_RUNNABLE)
            continue;
        uint32_t queue = releases->queues[row] = lock_words_find(
            words, recording->threads[wait->thread_id].process_id, address, wait->start_ns);
        releases->is_shared[queue] |= latest[queue] && latest[queue]->end_ns > wait->start_ns;
        latest[queue] = wait;
        if (wait->ended_by == ENDED_BY_TASK)
            g_array_append_vals(releases->list, &(struct release){wait->end_ns, queue, row}, 1);
    }
    g_array_sort(releases->list, compare_releases);
    return releases;
}

static void releases_free(void *result)
{
    struct releases *releases = result;
    g_free(releases->queues);
    g_free(releases->lasts);
    g_free(releases->is_shared);
    g_array_unref(releases->list);
    g_free(releases);
}

static const struct releases *releases_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {releases_run, releases_free};
    return analysis_result(analysis->all, &analyzer);
}

uint32_t releases_shared_word(struct analysis *analysis, const struct long_wait *sleep)
{
    const struct releases *releases = releases_of(analysis);
    uint32_t queue = releases->queues[sleep - analysis->recording->long_waits];
    return releases->is_shared[queue] ? queue : 0;
}

const struct long_wait *releases_next(struct analysis *analysis, const struct long_wait *sleep,
                                      int64_t time_ns)
{
    const struct releases *releases = releases_of(analysis);
    const struct long_wait *waits = analysis->recording->long_waits;
    const struct release *all = (const struct release *)releases->list->data;
    const struct release now = {time_ns, releases->queues[sleep - waits], UINT32_MAX};
    const struct long_wait *last = &waits[releases->lasts[sleep - waits]];
    size_t next = sorted_seek(all, releases->list->len, sizeof *all, &now, compare_releases);
    // A thread may wake another as it goes to sleep itself, and the other's sleep ends just after.
    for (; next < releases->list->len && all[next].queue == now.queue &&
           all[next].time_ns < last->end_ns;
         next++)
        if (waits[all[next].row].by_thread_id != sleep->thread_id)
            return &waits[all[next].row];
    return last;
}

uint32_t releases_owner(struct analysis *analysis, const struct segment *segment)
{
    const struct thread *threads = analysis->recording->threads;
    const struct long_wait *sleep = segment_wait(analysis->recording, segment);
    // The number means a thread only if the word is a lock's, and then perhaps in another
    // namespace.
    bool is_owned = sleep && sleep->ended_by == ENDED_BY_NOTHING && segment->kind == KIND_LOCK &&
                    threads[sleep->by_thread_id].process_id == threads[sleep->thread_id].process_id;
    return is_owned && releases_next(analysis, sleep, sleep->start_ns) == sleep
               ? sleep->by_thread_id
               : 0;
}
