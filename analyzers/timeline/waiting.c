#include "analyzers/timeline/waiting.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/wait_names.h"

#define NO_MODULE UINT32_MAX

enum verdict { VERDICT_NONE, VERDICT_LOCK, VERDICT_IDLE, VERDICT_UNKNOWN };

// The samples with one stack that wait on one address, and what is made of them.
struct waiter {
    uint64_t address;
    uint32_t stack_id;
    uint32_t lock;
    enum wait sort; // the first that was seen, or a later one that shows a lock
    enum verdict verdict;
    struct wait_names names;
    int64_t samples;
};

struct word {
    uint32_t thread_id; // the first to wait on it
    bool is_shared;     // and there was another
    bool is_lock;       // by the code of some wait
    bool is_named;      // a lock's own function waited on it
    uint32_t lock;
};

struct sorting {
    const struct analysis *analysis;
    struct rows samples; // the process's
    const GArray *stopped;
    struct waiting *waiting;
    uint8_t *kinds;
    bool is_decoded;      // the recorder looked at the code
    GHashTable *words;    // struct word, by address
    GHashTable *sites;    // the index of the lock that a site's waiters wait for, by site_key
    GPtrArray *waits;     // in order of arrival
    GHashTable *frames;   // the ids of those where the program's code waited
    int64_t most_unknown; // the samples of the wait that waiting->unknown_stack_id is from
};

static guint hash_wait(const void *data)
{
    const struct waiter *wait = data;
    return g_int64_hash(&wait->address) * 31 + wait->stack_id;
}

static gboolean equal_waits(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;
    return a->address == b->address && a->stack_id == b->stack_id;
}

static void *waiting_new(G_GNUC_UNUSED struct analysis *analysis)
{
    struct waiting *waiting = g_new(struct waiting, 1);
    *waiting =
        (struct waiting){g_array_new(false, true, sizeof(struct lock)),
                         .by_wait = g_hash_table_new_full(hash_wait, equal_waits, g_free, NULL)};
    g_array_set_size(waiting->locks, 1);
    return waiting;
}

static void waiting_free(void *result)
{
    struct waiting *waiting = result;
    g_array_unref(waiting->locks);
    g_hash_table_unref(waiting->by_wait);
    g_free(waiting);
}

const struct waiting *waiting_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {waiting_new, waiting_free};
    return analysis_result(analysis, &analyzer);
}

static struct waiter *find_wait(const struct waiting *waiting, uint64_t address, uint32_t stack_id)
{
    return g_hash_table_lookup(waiting->by_wait, &(struct waiter){address, stack_id});
}

uint32_t waiting_lock(const struct waiting *waiting, uint64_t address, uint32_t stack_id)
{
    const struct waiter *wait = find_wait(waiting, address, stack_id);
    return wait ? wait->lock : 0;
}

static struct lock *lock_at(const struct sorting *sorting, uint32_t index)
{
    return &g_array_index(sorting->waiting->locks, struct lock, index);
}

static bool shows_a_lock(enum wait sort)
{
    return sort != WAIT_NONE && sort != WAIT_POLL && sort != WAIT_FUTEX_OTHER;
}

static bool is_clock(const struct sorting *sorting, const struct sample *sample)
{
    return sorting->analysis->index->clock_events[sample->event_id];
}

static enum event_kind event_of(const struct sorting *sorting, const struct sample *sample)
{
    return sorting->analysis->recording->events[sample->event_id].kind;
}

// Whether a sample shows what a thread did while it was free to run.
static bool counts(const struct sorting *sorting, const struct sample *sample)
{
    const struct recording *recording = sorting->analysis->recording;
    enum event_kind kind = event_of(sorting, sample);
    return (is_clock(sorting, sample) || kind == EVENT_SWITCH || kind == EVENT_ASLEEP) &&
           !(recording->stacks[sample->stack_id].roles & ROLE_BIT(ROLE_STOPPED)) &&
           !ranges_contain(sorting->stopped, sample->time_ns);
}

// A lock's function that is merely running may be taking a lock that is free.
static bool waits(const struct sorting *sorting, const struct sample *sample)
{
    const struct recording *recording = sorting->analysis->recording;
    const uint32_t telling =
        ROLE_BIT(ROLE_SPIN) | (is_clock(sorting, sample) ? 0 : ROLE_BIT(ROLE_LOCK));
    if (sample->wait == WAIT_NONE && !(recording->stacks[sample->stack_id].roles & telling))
        return false;
    if (!counts(sorting, sample))
        return false;
    if (sample->wait != WAIT_NONE)
        return true;
    struct wait_names names = wait_names_of(recording, sample->stack_id);
    return is_clock(sorting, sample) ? names.spins || (names.may_spin && !sorting->is_decoded)
                                     : names.role == NAMED_LOCK;
}

static void note_wait(struct sorting *sorting, const struct sample *sample)
{
    struct waiter *wait = find_wait(sorting->waiting, sample->address, sample->stack_id);
    if (!wait) {
        wait = g_new(struct waiter, 1);
        *wait =
            (struct waiter){sample->address, sample->stack_id, .sort = sample->wait,
                            .names = wait_names_of(sorting->analysis->recording, sample->stack_id)};
        g_hash_table_add(sorting->waiting->by_wait, wait);
        g_ptr_array_add(sorting->waits, wait);
        g_hash_table_add(sorting->frames, GUINT_TO_POINTER(wait->names.frame_id));
    }
    wait->samples++;
    wait->sort = shows_a_lock(sample->wait) ? sample->wait : wait->sort;
    if (!sample->address || sample->wait == WAIT_NONE) // then it is of some lock that is held
        return;
    struct word *word = g_hash_table_lookup(sorting->words, GSIZE_TO_POINTER(sample->address));
    if (!word) {
        word = g_new(struct word, 1);
        *word = (struct word){sample->thread_id};
        g_hash_table_insert(sorting->words, GSIZE_TO_POINTER(sample->address), word);
    }
    word->is_shared |= word->thread_id != sample->thread_id;
    word->is_lock |= shows_a_lock(sample->wait);
    word->is_named |= wait->names.role == NAMED_LOCK && !wait->names.is_nested;
}

static uint32_t add_lock(struct sorting *sorting, struct lock lock)
{
    g_array_append_val(sorting->waiting->locks, lock);
    return sorting->waiting->locks->len - 1;
}

// A runtime's lock may have each waiter sleep on a word of its own, which says nothing of the lock.
static void judge_by_address(struct sorting *sorting, struct waiter *wait)
{
    struct word *word = wait->sort == WAIT_NONE
                            ? NULL
                            : g_hash_table_lookup(sorting->words, GSIZE_TO_POINTER(wait->address));
    bool named = wait->names.role == NAMED_LOCK;
    // A lock may back off in a timed wait on a condition variable.
    bool backs_off = wait->sort == WAIT_YIELD && !word && wait->names.is_primitive;
    if (wait->names.role == NAMED_IDLE && !backs_off)
        wait->verdict = VERDICT_IDLE;
    else if (wait->names.role == NAMED_UNEXAMINED)
        wait->verdict = VERDICT_NONE;
    else if (named || shows_a_lock(wait->sort) ||
             (word && (word->is_lock || (word->is_named && word->is_shared))))
        wait->verdict = VERDICT_LOCK;
    else if (wait->sort != WAIT_FUTEX_OTHER)
        wait->verdict = word ? VERDICT_IDLE : VERDICT_UNKNOWN;

    if (wait->verdict != VERDICT_LOCK || wait->names.is_nested || !word ||
        !(word->is_lock || word->is_shared))
        return;
    if (!word->lock)
        word->lock = add_lock(sorting, (struct lock){wait->address, wait->sort == WAIT_QUEUE,
                                                     .by_name = !word->is_lock});
    wait->lock = word->lock;
}

// One function may wait for two libraries' locks. `module_id` is NO_MODULE for one with no address.
static void *site_key(const struct waiter *wait, uint32_t module_id)
{
    return GSIZE_TO_POINTER((uint64_t)module_id << 32 | wait->names.site);
}

static int compare_waits(const void *left, const void *right)
{
    const struct waiter *a = *(const struct waiter *const *)left,
                        *b = *(const struct waiter *const *)right;
    return (a->samples < b->samples) - (a->samples > b->samples);
}

// Waits with no address of their own join the commonest lock of their site, or make one. So does
// a delay loop between two attempts, which only pauses. A library's lock never backs off through
// that library's own sleep, though, so a mutex that is taken on the way there is another lock.
static void judge_by_site(struct sorting *sorting)
{
    g_ptr_array_sort(sorting->waits, compare_waits);
    for (guint i = sorting->waits->len; i-- > 0;) {
        const struct waiter *wait = sorting->waits->pdata[i];
        if (wait->lock)
            g_hash_table_insert(sorting->sites, site_key(wait, wait->names.module_id),
                                GUINT_TO_POINTER(wait->lock));
    }
    for (guint i = 0; i < sorting->waits->len; i++) {
        struct waiter *wait = sorting->waits->pdata[i];
        if (wait->lock || (wait->verdict != VERDICT_LOCK && wait->verdict != VERDICT_UNKNOWN))
            continue;
        void *site = site_key(wait, wait->names.module_id);
        if (wait->names.role == NAMED_IDLE || !g_hash_table_contains(sorting->sites, site))
            site = site_key(wait, NO_MODULE);
        wait->lock = GPOINTER_TO_UINT(g_hash_table_lookup(sorting->sites, site));
        if (!wait->lock && wait->verdict == VERDICT_LOCK) {
            wait->lock =
                add_lock(sorting, (struct lock){.by_name = wait->names.role == NAMED_LOCK});
            g_hash_table_insert(sorting->sites, site, GUINT_TO_POINTER(wait->lock));
        }
        wait->verdict = wait->lock ? VERDICT_LOCK : wait->verdict;
    }
}

// Not every sample on the way round a loop is recognised as waiting.
static bool is_elsewhere(const struct sorting *sorting, const struct sample *sample)
{
    struct wait_names names = wait_names_of(sorting->analysis->recording, sample->stack_id);
    return names.role != NAMED_LOCK &&
           !g_hash_table_contains(sorting->frames, GUINT_TO_POINTER(names.frame_id));
}

static void follow_threads(struct sorting *sorting)
{
    const struct recording *recording = sorting->analysis->recording;
    g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL); // a lock, by thread id
    for (size_t i = 0; i < sorting->samples.count; i++) {
        uint32_t row = sorting->samples.at[i];
        const struct sample *sample = &recording->samples[row];
        void *thread = GUINT_TO_POINTER(sample->thread_id);
        uint32_t lock = GPOINTER_TO_UINT(g_hash_table_lookup(awaited, thread));
        if (event_of(sorting, sample) == EVENT_LOCK_RELEASE) {
            const struct word *word =
                g_hash_table_lookup(sorting->words, GSIZE_TO_POINTER(sample->address));
            lock_at(sorting, word ? word->lock : 0)->releases++;
        } else if (sorting->kinds[row] != KIND_WORKING) {
            uint32_t next = waiting_lock(sorting->waiting, sample->address, sample->stack_id);
            lock_at(sorting, lock)->departures += next != lock && sample->wait == WAIT_FUTEX_OTHER;
            g_hash_table_insert(awaited, thread, GUINT_TO_POINTER(next));
        } else if (lock && counts(sorting, sample) && is_elsewhere(sorting, sample)) {
            lock_at(sorting, lock)->departures++;
            g_hash_table_remove(awaited, thread);
        }
    }
}

static enum kind kind_of_wait(struct sorting *sorting, const struct sample *sample)
{
    const struct waiter *wait = find_wait(sorting->waiting, sample->address, sample->stack_id);
    struct lock *lock = lock_at(sorting, wait->lock);
    if (!is_clock(sorting, sample))
        return wait->verdict == VERDICT_LOCK ? KIND_LOCK : KIND_WORKING;
    bool in_futex = sample->wait == WAIT_FUTEX_LOCK || sample->wait == WAIT_FUTEX_OTHER;
    switch (wait->verdict) {
    case VERDICT_LOCK:
        if (!in_futex)
            *(sample->wait == WAIT_YIELD ? &lock->yield_ns : &lock->spin_ns) += sample->weight;
        return in_futex || lock_changes_hands(lock) ? KIND_SPIN : KIND_IDLE;
    case VERDICT_IDLE:
        return in_futex ? KIND_WORKING : KIND_IDLE;
    case VERDICT_UNKNOWN:
        sorting->waiting->unknown_ns += sample->weight;
        if (wait->samples > sorting->most_unknown) {
            sorting->most_unknown = wait->samples;
            sorting->waiting->unknown_stack_id = sample->stack_id;
        }
        return KIND_WORKING;
    default:
        return KIND_WORKING;
    }
}

void waiting_classify(struct analysis *analysis, const GArray *stopped, uint8_t *kinds)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(GHashTable) words = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    struct rows samples = analysis->index->processes[analysis->process_id].samples;
    struct sorting sorting = {
        .analysis = analysis,
        .samples = samples,
        .stopped = stopped,
        .waiting = (struct waiting *)waiting_of(analysis),
        .kinds = kinds,
        .is_decoded = analysis_has(analysis, SOURCE_LOCKS),
        .words = words,
        .sites = sites,
        .waits = all,
        .frames = frames,
    };

    // Until the last pass, any kind but KIND_WORKING only marks a sample that waits.
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        kinds[samples.at[i]] = waits(&sorting, sample) ? KIND_LOCK : KIND_WORKING;
        if (kinds[samples.at[i]] != KIND_WORKING)
            note_wait(&sorting, sample);
    }
    if (all->len == 0)
        return;
    for (guint i = 0; i < all->len; i++)
        judge_by_address(&sorting, all->pdata[i]);
    judge_by_site(&sorting);
    follow_threads(&sorting);
    for (size_t i = 0; i < samples.count; i++)
        if (kinds[samples.at[i]] != KIND_WORKING)
            kinds[samples.at[i]] =
                (uint8_t)kind_of_wait(&sorting, &recording->samples[samples.at[i]]);
}
