#include "profiler/runtimes/go/waiters.h"

#define READ_LIMIT 1024 // waiters, in one look
#define QUEUE_LIMIT 64  // of one semaphore, from the first
#define MEMORY_LIMIT 16384
#define RECENT_NS NS_PER_S

// Where each semaphore lies in its lock. An RWMutex begins with a Mutex.
static const unsigned semaphore_offsets[] = {[GO_MUTEX] = 4, [GO_WRITER] = 8, [GO_READER] = 12};

// A bucket's latest waiter for a lock.
struct latest {
    struct sighting sighting;
    int64_t time_ns;
};

struct waiters {
    struct semaphores semaphores;
    waiters_unwinder *unwind;
    void *data;
    GHashTable *locks;  // by semaphore
    GHashTable *others; // by semaphore: a first waiter's goroutine that was not for a lock
    struct latest latest[SEMAPHORE_BUCKETS];
    GArray *sightings;
    uint64_t torn;
    uint8_t stack[GOROUTINE_STACK_BYTES];
};

struct look {
    struct waiters *waiters;
    const struct mutex_waits *waits;
    int64_t time_ns;
    unsigned reads_left;
    // Of the current bucket.
    struct latest *latest;
    unsigned seen, count; // its count is of one instant, while the walk may meet a waiter twice
    bool is_mixed;        // some of its waiters are for another lock, or for none
    bool is_cut;          // a queue was longer than is read
};

struct waiters *waiters_new(struct semaphores semaphores, waiters_unwinder *unwind, void *data)
{
    struct waiters *waiters = g_new0(struct waiters, 1);
    waiters->semaphores = semaphores;
    waiters->unwind = unwind;
    waiters->data = data;
    waiters->locks = g_hash_table_new(NULL, NULL);
    waiters->others = g_hash_table_new(NULL, NULL);
    waiters->sightings = g_array_new(false, false, sizeof(struct sighting));
    return waiters;
}

void waiters_free(struct waiters *waiters)
{
    g_hash_table_unref(waiters->locks);
    g_hash_table_unref(waiters->others);
    g_array_unref(waiters->sightings);
    g_free(waiters);
}

uint64_t waiters_lock_of(const struct waiters *waiters, uint64_t semaphore)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(waiters->locks, GSIZE_TO_POINTER(semaphore)));
}

uint64_t waiters_torn(const struct waiters *waiters)
{
    return waiters->torn;
}

void waiters_forget_stacks(struct waiters *waiters)
{
    memset(waiters->latest, 0, sizeof waiters->latest);
}

// A parked goroutine's stack stays as it is, and Mutex.lockSlow keeps the time at which it began.
static uint64_t identity_of(const struct go_waiter *waiter, const struct capture *capture)
{
    uint64_t identity = waiter->goroutine ^ waiter->semaphore << 16;
    for (size_t at = 0; at + sizeof identity <= capture->stack_bytes; at += sizeof identity) {
        uint64_t word;
        memcpy(&word, capture->stack + at, sizeof word);
        identity = (identity ^ identity >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return identity | 1;
}

static void learn_lock(struct waiters *waiters, uint64_t lock, bool has_readers)
{
    for (int as = GO_MUTEX; as <= (has_readers ? GO_READER : GO_MUTEX); as++)
        g_hash_table_insert(waiters->locks, GSIZE_TO_POINTER(lock + semaphore_offsets[as]),
                            GSIZE_TO_POINTER(lock));
}

// Returns false if the waiter is known to be for no lock.
static bool see_waiter(struct look *look, const struct go_waiter *waiter)
{
    struct waiters *waiters = look->waiters;
    struct capture capture = {.tid = waiters->semaphores.pid, .time_ns = look->time_ns};
    if (look->seen >= look->count ||
        !semaphores_read_stack(&waiters->semaphores, waiter, waiters->stack, &capture))
        return true;
    struct sighting sighting = {.identity = identity_of(waiter, &capture), .count = 1};
    const struct sighting *known = mutex_waits_recall(look->waits, sighting.identity);
    if (known && known->stack_id) {
        sighting = *known;
    } else {
        struct go_stack stack = waiters->unwind(waiters->data, &capture);
        if (stack.waits_as == GO_TORN || stack.waits_as == GO_OTHER)
            return stack.waits_as == GO_TORN;
        sighting.lock = waiter->semaphore - semaphore_offsets[stack.waits_as];
        sighting.stack_id = stack.id;
        learn_lock(waiters, sighting.lock, stack.waits_as != GO_MUTEX);
    }
    look->is_mixed |= look->seen && look->latest->sighting.lock != sighting.lock;
    look->seen++;
    *look->latest = (struct latest){sighting, look->time_ns};
    g_array_append_val(waiters->sightings, sighting);
    return true;
}

static bool read_waiter(struct look *look, uint64_t address, struct go_waiter *waiter)
{
    if (!address || look->reads_left == 0)
        return false;
    look->reads_left--;
    return semaphores_read_waiter(&look->waiters->semaphores, address, waiter);
}

// The first waiters of a bucket's semaphores form a tree.
static void see_tree(struct look *look, uint64_t address)
{
    GHashTable *others = look->waiters->others;
    struct go_waiter first;
    if (!read_waiter(look, address, &first))
        return;
    void *semaphore = GSIZE_TO_POINTER(first.semaphore),
         *goroutine = GSIZE_TO_POINTER(first.goroutine);
    if (g_hash_table_lookup(others, semaphore) == goroutine || !see_waiter(look, &first)) {
        g_hash_table_insert(others, semaphore, goroutine);
        look->is_mixed = true;
    } else {
        struct go_waiter next = first;
        for (int i = 1; i < QUEUE_LIMIT && read_waiter(look, next.next, &next) &&
                        next.semaphore == first.semaphore;
             i++)
            see_waiter(look, &next);
        look->is_cut |= next.next && next.semaphore == first.semaphore;
    }
    see_tree(look, first.lower[0]);
    see_tree(look, first.lower[1]);
}

static void see_bucket(struct look *look, struct semaphore_bucket bucket)
{
    look->seen = 0;
    look->count = bucket.count;
    look->is_mixed = look->is_cut = false;
    see_tree(look, bucket.first);
    const struct latest *latest = look->latest;
    if (look->is_mixed || look->seen >= bucket.count || !latest->sighting.lock ||
        look->time_ns - latest->time_ns > RECENT_NS || (!look->seen && look->reads_left == 0))
        return;
    struct sighting rest = {latest->sighting.lock, 0, latest->sighting.stack_id,
                            MIN(bucket.count - look->seen, 1 << 20)};
    look->waiters->torn += look->is_cut ? 0 : rest.count;
    g_array_append_val(look->waiters->sightings, rest);
}

const GArray *waiters_take(struct waiters *waiters, const struct mutex_waits *waits,
                           int64_t time_ns)
{
    struct semaphore_bucket buckets[SEMAPHORE_BUCKETS];
    if (!semaphores_read(&waiters->semaphores, buckets))
        return NULL;
    if (g_hash_table_size(waiters->locks) > MEMORY_LIMIT)
        g_hash_table_remove_all(waiters->locks);
    if (g_hash_table_size(waiters->others) > MEMORY_LIMIT)
        g_hash_table_remove_all(waiters->others);
    g_array_set_size(waiters->sightings, 0);
    struct look look = {waiters, waits, time_ns, READ_LIMIT};
    // A crowd of waiters for other things must not hide the same buckets from every look.
    size_t first = (uint64_t)time_ns / NS_PER_US % SEMAPHORE_BUCKETS;
    for (size_t i = 0; i < SEMAPHORE_BUCKETS; i++) {
        size_t index = (first + i) % SEMAPHORE_BUCKETS;
        look.latest = &waiters->latest[index];
        if (buckets[index].first)
            see_bucket(&look, buckets[index]);
    }
    return waiters->sightings;
}
