// Locks are classified once for the whole recording, and keep their identity across processes.
// Waits that show no address are taken for one lock if single-threaded workers of a pool wait in
// the same function. A thread that polls a flag, a queue or a barrier, spins under an `idle` frame,
// or spins for a lock that never changes hands, is busy-waiting, which counts as idle.
#include "analyzers/timeline/waiting.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/lock_words.h"
#include "analyzers/timeline/wait_names.h"

#define NO_MODULE UINT32_MAX

enum verdict { VERDICT_NONE, VERDICT_LOCK, VERDICT_IDLE, VERDICT_UNKNOWN };

// The samples of one process with one stack that wait on one word, and what is made of them.
struct waiter {
    uint32_t process_id, word, stack_id;
    uint32_t scope; // see scope_of
    uint64_t address;
    uint32_t lock;
    enum wait sort; // the first that was seen, or a later one that shows a lock
    enum verdict verdict;
    struct wait_names names;
    int64_t samples, spun_ns;
};

struct word {
    bool is_awaited;
    uint32_t thread_id; // the first to wait on it
    bool is_shared;     // and there was another
    bool is_lock;       // by the code of some wait
    bool is_named;      // a lock's own function waited on it
    uint32_t lock;
};

// One function may wait for two libraries' locks.
struct site {
    uint32_t scope, module_id, symbol_id; // `module_id` is NO_MODULE for a lock with no address
};

// Rows that belong to no process in the range have no `stopped`.
struct member {
    const GArray *stopped;
    bool is_decoded; // the recorder looked at the code
    uint32_t scope;
};

struct sorting {
    const struct analysis *analysis;
    struct member *members; // by process id
    struct waiting *waiting;
    struct lock_words *numbers;
    GArray *words;       // struct word, by number
    GHashTable *waiters; // a set of those in waiting->waiters
    GHashTable *sites;   // the index of the lock that a site's waiters wait for, by struct site
    GHashTable *frames;  // the ids of those where the program's code waited
};

// Both struct waiter and struct site begin with the three ids that identify them.
static guint hash_ids(const void *data)
{
    const uint32_t *ids = data;
    return (ids[0] * 1000003 + ids[1]) * 8191 + ids[2];
}

static gboolean equal_ids(const void *a, const void *b)
{
    return memcmp(a, b, 3 * sizeof(uint32_t)) == 0;
}

// The processes in which waits that show no word may be for one lock, as one of their ids. A
// process with one thread can wait only for another, most likely of its pool.
static uint32_t scope_of(const struct analysis *process)
{
    return analysis_threads(process).count == 1 ? process->pool->process_id : process->process_id;
}

static uint32_t process_of(const struct sorting *sorting, const struct sample *sample)
{
    return sorting->analysis->recording->threads[sample->thread_id].process_id;
}

static const struct member *member_of(const struct sorting *sorting, const struct sample *sample)
{
    return &sorting->members[process_of(sorting, sample)];
}

// 0 if it has no address.
static uint32_t word_of(struct sorting *sorting, const struct sample *sample)
{
    if (!sample->address)
        return 0;
    uint32_t owner = sample->wait == WAIT_QUEUE ? member_of(sorting, sample)->scope
                                                : process_of(sorting, sample);
    uint32_t number = lock_words_find(sorting->numbers, owner, sample->address, sample->time_ns);
    if (number >= sorting->words->len)
        g_array_set_size(sorting->words, number + 1);
    return number;
}

static struct word *word_at(const struct sorting *sorting, uint32_t number)
{
    return &g_array_index(sorting->words, struct word, number);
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
    const GArray *stopped = member_of(sorting, sample)->stopped;
    enum event_kind kind = event_of(sorting, sample);
    return (is_clock(sorting, sample) || kind == EVENT_SWITCH || kind == EVENT_ASLEEP) &&
           !(recording->stacks[sample->stack_id].roles & ROLE_BIT(ROLE_STOPPED)) && stopped &&
           !ranges_contain(stopped, sample->time_ns);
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
    return is_clock(sorting, sample)
               ? names.spins || (names.may_spin && !member_of(sorting, sample)->is_decoded)
               : names.role == NAMED_LOCK;
}

static struct waiter *waiter_of(struct sorting *sorting, const struct sample *sample)
{
    struct waiter key = {
        process_of(sorting, sample),       word_of(sorting, sample), sample->stack_id,
        member_of(sorting, sample)->scope, sample->address,          .sort = sample->wait};
    struct waiter *wait = g_hash_table_lookup(sorting->waiters, &key);
    if (wait)
        return wait;
    wait = g_memdup2(&key, sizeof key);
    wait->names = wait_names_of(sorting->analysis->recording, sample->stack_id);
    g_hash_table_add(sorting->waiters, wait);
    g_ptr_array_add(sorting->waiting->waiters, wait);
    g_hash_table_add(sorting->frames, GUINT_TO_POINTER(wait->names.frame_id));
    return wait;
}

static void note_wait(struct sorting *sorting, const struct sample *sample)
{
    struct waiter *wait = waiter_of(sorting, sample);
    wait->samples++;
    wait->spun_ns += is_clock(sorting, sample) ? sample->weight : 0;
    wait->sort = shows_a_lock(sample->wait) ? sample->wait : wait->sort;
    if (!sample->address || sample->wait == WAIT_NONE) // then it is of some lock that is held
        return;
    struct word *word = word_at(sorting, wait->word);
    if (!word->is_awaited)
        *word = (struct word){true, sample->thread_id};
    word->is_shared |= word->thread_id != sample->thread_id;
    word->is_lock |= shows_a_lock(sample->wait);
    word->is_named |= wait->names.role == NAMED_LOCK && !wait->names.is_nested;
}

static uint32_t add_lock(struct sorting *sorting, struct lock lock)
{
    g_array_append_val(sorting->waiting->locks, lock);
    return sorting->waiting->locks->len - 1;
}

// Only the low half of a pointer is hashed, so both go into that.
static void *place_key(uint32_t process_id, uint32_t lock)
{
    return GSIZE_TO_POINTER((uint64_t)(process_id * 2654435761U ^ lock) | (uint64_t)lock << 32);
}

// A runtime's lock may have each waiter sleep on a word of its own, which says nothing of the lock.
static void judge_by_address(struct sorting *sorting, struct waiter *wait)
{
    struct word *word = word_at(sorting, wait->word);
    word = wait->sort != WAIT_NONE && word->is_awaited ? word : NULL;
    bool named = wait->names.role == NAMED_LOCK;
    // A lock may back off in a timed wait on a condition variable.
    bool backs_off = wait->sort == WAIT_YIELD && !word && wait->names.is_primitive;
    bool is_owned = word && wait->sort == WAIT_OWNED;
    if (!is_owned && wait->names.role == NAMED_IDLE && !backs_off)
        wait->verdict = VERDICT_IDLE;
    else if (!is_owned && wait->names.role == NAMED_UNEXAMINED)
        wait->verdict = VERDICT_NONE;
    else if (is_owned || named || shows_a_lock(wait->sort) ||
             (word && (word->is_lock || (word->is_named && word->is_shared))))
        wait->verdict = VERDICT_LOCK;
    else if (wait->sort != WAIT_FUTEX_OTHER)
        wait->verdict = word ? VERDICT_IDLE : VERDICT_UNKNOWN;

    if (wait->verdict != VERDICT_LOCK || (wait->names.is_nested && !is_owned) || !word ||
        !(word->is_lock || word->is_shared))
        return;
    if (!word->lock)
        word->lock = add_lock(sorting, (struct lock){true, !word->is_lock, is_owned, is_owned});
    wait->lock = word->lock;
    void *place = place_key(wait->process_id, wait->lock);
    if (wait->sort != WAIT_QUEUE && !g_hash_table_contains(sorting->waiting->places, place))
        g_hash_table_insert(sorting->waiting->places, place, wait);
}

static uint32_t lock_of_site(const struct sorting *sorting, const struct waiter *wait,
                             uint32_t module_id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(
        sorting->sites, &(struct site){wait->scope, module_id, wait->names.site}));
}

static void give_site(struct sorting *sorting, const struct waiter *wait, uint32_t module_id)
{
    struct site site = {wait->scope, module_id, wait->names.site};
    g_hash_table_insert(sorting->sites, g_memdup2(&site, sizeof site),
                        GUINT_TO_POINTER(wait->lock));
}

static int compare_waits(const void *left, const void *right)
{
    const struct waiter *a = *(const struct waiter *const *)left,
                        *b = *(const struct waiter *const *)right;
    return (a->samples < b->samples) - (a->samples > b->samples);
}

// Whether its lock is in a runtime's generated code, and the recorder saw to that runtime's locks.
static bool is_runtimes(const struct sorting *sorting, const struct waiter *wait)
{
    return sorting->analysis->recording->modules[wait->names.module_id].kind == MODULE_JIT &&
           analysis_has(analysis_find(sorting->analysis, wait->process_id), SOURCE_RUNTIME_LOCKS);
}

// Waits with no address of their own join the commonest lock of their site, or make one. So does
// a delay loop between two attempts, which only pauses. A library's lock never backs off through
// that library's own sleep, though, so a mutex that is taken on the way there is another lock.
static void judge_by_site(struct sorting *sorting)
{
    GPtrArray *waiters = sorting->waiting->waiters;
    g_ptr_array_sort(waiters, compare_waits);
    for (guint i = waiters->len; i-- > 0;) {
        const struct waiter *wait = waiters->pdata[i];
        if (wait->lock && !lock_at(sorting, wait->lock)->names_owner)
            give_site(sorting, wait, wait->names.module_id);
    }
    for (guint i = 0; i < waiters->len; i++) {
        struct waiter *wait = waiters->pdata[i];
        if (wait->lock || (wait->verdict != VERDICT_LOCK && wait->verdict != VERDICT_UNKNOWN))
            continue;
        if (wait->names.role != NAMED_IDLE)
            wait->lock = lock_of_site(sorting, wait, wait->names.module_id);
        if (!wait->lock)
            wait->lock = lock_of_site(sorting, wait, NO_MODULE);
        if (!wait->lock && wait->verdict == VERDICT_LOCK) {
            wait->lock =
                add_lock(sorting, (struct lock){.by_name = wait->names.role == NAMED_LOCK,
                                                .is_runtimes = is_runtimes(sorting, wait)});
            give_site(sorting, wait, NO_MODULE);
        }
        wait->verdict = wait->lock ? VERDICT_LOCK : wait->verdict;
    }
}

static uint32_t lock_near(const struct sorting *sorting, uint32_t scope, uint32_t module_id,
                          uint32_t site, const uint32_t *joined)
{
    const struct waiter wait = {.scope = scope, .names.site = site};
    uint32_t lock =
        lock_of_site(sorting, &wait, module_id) ?: lock_of_site(sorting, &wait, NO_MODULE);
    while (joined[lock])
        lock = joined[lock];
    return lock;
}

// Where each waiter sleeps on a word of its own, a lock that is taken in two functions would be
// two. It is one if a thread that lets go of it in the one wakes a waiter in the other.
static void join_by_wakers(struct sorting *sorting)
{
    const struct recording *recording = sorting->analysis->recording;
    g_autofree uint32_t *joined = g_new0(uint32_t, sorting->waiting->locks->len);
    for (size_t i = 0; i < recording->long_wait_count; i++) {
        const struct long_wait *sleep = &recording->long_waits[i];
        if (!sleep->by_stack_id ||
            !(recording->stacks[sleep->stack_id].roles & ROLE_BIT(ROLE_LOCK)))
            continue;
        struct wait_names names = wait_names_of(recording, sleep->stack_id);
        uint32_t scope = sorting->members[recording->threads[sleep->thread_id].process_id].scope;
        uint32_t own = lock_near(sorting, scope, names.module_id, names.site, joined);
        uint32_t other = lock_near(sorting, scope, names.module_id,
                                   wait_names_of(recording, sleep->by_stack_id).site, joined);
        if (!names.is_nested || names.role != NAMED_LOCK || !own || !other || own == other)
            continue;
        if (!lock_at(sorting, own)->has_word)
            joined[own] = other;
        else if (!lock_at(sorting, other)->has_word)
            joined[other] = own;
    }
    for (guint i = 0; i < sorting->waiting->waiters->len; i++)
        for (struct waiter *wait = sorting->waiting->waiters->pdata[i]; joined[wait->lock];)
            wait->lock = joined[wait->lock];
}

// Not every sample on the way round a loop is recognised as waiting.
static bool is_elsewhere(const struct sorting *sorting, const struct sample *sample)
{
    struct wait_names names = wait_names_of(sorting->analysis->recording, sample->stack_id);
    return names.role != NAMED_LOCK &&
           !g_hash_table_contains(sorting->frames, GUINT_TO_POINTER(names.frame_id));
}

// Gives each sample its lock, and sees which locks change hands.
static void follow_threads(struct sorting *sorting)
{
    const struct recording *recording = sorting->analysis->recording;
    struct waiting *waiting = sorting->waiting;
    g_autofree uint32_t *awaited = g_new0(uint32_t, recording->thread_count); // a lock, by thread
    for (size_t row = 0; row < recording->sample_count; row++) {
        const struct sample *sample = &recording->samples[row];
        bool is_wait = waiting->kinds[row] != KIND_WORKING;
        uint32_t *lock = &awaited[sample->thread_id];
        uint32_t next = is_wait ? waiter_of(sorting, sample)->lock
                        : sample->wait == WAIT_NONE
                            ? word_at(sorting, word_of(sorting, sample))->lock
                            : 0;
        waiting->lock_of[row] = next;
        if (event_of(sorting, sample) == EVENT_LOCK_RELEASE) {
            lock_at(sorting, next)->releases++;
        } else if (is_wait) {
            lock_at(sorting, *lock)->departures +=
                next != *lock && sample->wait == WAIT_FUTEX_OTHER;
            *lock = next;
        } else if (*lock && counts(sorting, sample) && is_elsewhere(sorting, sample)) {
            lock_at(sorting, *lock)->departures++;
            *lock = 0;
        }
    }
}

static enum kind kind_of_wait(struct sorting *sorting, const struct sample *sample)
{
    const struct waiter *wait = waiter_of(sorting, sample);
    struct lock *lock = lock_at(sorting, wait->lock);
    if (!is_clock(sorting, sample))
        return wait->verdict == VERDICT_LOCK ? KIND_LOCK : KIND_WORKING;
    bool in_futex = wait_is_in_futex(sample->wait);
    switch (wait->verdict) {
    case VERDICT_LOCK:
        if (!in_futex)
            *(sample->wait == WAIT_YIELD ? &lock->yield_ns : &lock->spin_ns) += sample->weight;
        return in_futex || lock_changes_hands(lock) ? KIND_SPIN : KIND_IDLE;
    case VERDICT_IDLE:
        return in_futex ? KIND_WORKING : KIND_IDLE;
    default:
        return KIND_WORKING;
    }
}

static void classify(struct sorting *sorting)
{
    const struct recording *recording = sorting->analysis->recording;
    uint8_t *kinds = sorting->waiting->kinds;
    const GPtrArray *waiters = sorting->waiting->waiters;
    // Until the last pass, any kind but KIND_WORKING only marks a sample that waits.
    for (size_t row = 0; row < recording->sample_count; row++) {
        kinds[row] = waits(sorting, &recording->samples[row]) ? KIND_LOCK : KIND_WORKING;
        if (kinds[row] != KIND_WORKING)
            note_wait(sorting, &recording->samples[row]);
    }
    if (waiters->len == 0)
        return;
    for (guint i = 0; i < waiters->len; i++)
        judge_by_address(sorting, waiters->pdata[i]);
    judge_by_site(sorting);
    join_by_wakers(sorting);
    follow_threads(sorting);
    for (size_t row = 0; row < recording->sample_count; row++)
        if (kinds[row] != KIND_WORKING)
            kinds[row] = (uint8_t)kind_of_wait(sorting, &recording->samples[row]);
}

struct waiting *waiting_new(struct analysis *all, const GArray *(*stopped)(struct analysis *))
{
    const struct recording *recording = all->recording;
    struct waiting *waiting = g_new(struct waiting, 1);
    *waiting = (struct waiting){
        g_array_set_size(g_array_new(false, true, sizeof(struct lock)), 1),
        g_malloc(recording->sample_count), g_new0(uint32_t, recording->sample_count),
        g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
    g_autofree struct member *members = g_new0(struct member, recording->process_count);
    for (guint i = 0; i < all->processes->len; i++) {
        struct analysis *process = analysis_process(all, i);
        members[process->process_id] = (struct member){
            stopped(process), analysis_has(process, SOURCE_LOCKS), scope_of(process)};
    }
    g_autoptr(LockWords) numbers = lock_words_new(recording);
    g_autoptr(GArray) words = g_array_set_size(g_array_new(false, true, sizeof(struct word)), 1);
    g_autoptr(GHashTable) waiters = g_hash_table_new(hash_ids, equal_ids);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(hash_ids, equal_ids, g_free, NULL);
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    classify(&(struct sorting){all, members, waiting, numbers, words, waiters, sites, frames});
    return waiting;
}

void waiting_free(struct waiting *waiting)
{
    g_array_unref(waiting->locks);
    g_free(waiting->kinds);
    g_free(waiting->lock_of);
    g_ptr_array_unref(waiting->waiters);
    g_hash_table_unref(waiting->places);
    g_free(waiting);
}

uint64_t waiting_address(const struct waiting *waiting, uint32_t process_id, uint32_t lock)
{
    const struct waiter *wait = g_hash_table_lookup(waiting->places, place_key(process_id, lock));
    return wait ? wait->address : 0;
}

// The waiters are in order of their samples, most first.
struct share waiting_unknown(const struct waiting *waiting, const struct analysis *analysis)
{
    struct share unknown = {0};
    for (guint i = 0; i < waiting->waiters->len; i++) {
        const struct waiter *wait = waiting->waiters->pdata[i];
        if (wait->verdict == VERDICT_UNKNOWN && analysis_find(analysis, wait->process_id))
            unknown = (struct share){unknown.ns ? unknown.id : wait->stack_id,
                                     unknown.ns + wait->spun_ns};
    }
    return unknown;
}
