#include "profiler/sources/holders.h"

#include "profiler/events/write_watch.h"
#include "profiler/host/host.h"
#include "profiler/notes.h"
#include "profiler/stacks/names/demangle.h"
#include "profiler/stacks/spin/critical.h"

#define LOCK_LIMIT 256       // that are remembered
#define STUDIED_LIMIT 8      // whose critical sections are known
#define WATCH_LIMIT 2        // at once; a thread has four breakpoints, and a debugger may want some
#define SHARED_WATCH_LIMIT 8 // at once, in all processes
#define THREAD_LIMIT 64      // in a watch
#define FEW_THREADS 16       // in a process, so that even the idle ones are watched
#define LEAST_WAITS 4        // samples since the last watch, before there is another
#define FORGET_NS (10 * NS_PER_S)
#define FORGET_UNSTUDIED_NS NS_PER_S
#define LIVELY_NS (2 * NS_PER_S) // a thread that was sampled this lately may be a holder
// The lock that is least waited for gives up its place to one with so many times its waits. Those
// count half as much after each period.
#define DISPLACING_RATIO 4
#define HALVING_NS (250 * NS_PER_MS)
// Watches come twice as far apart each time that one shows nothing new.
#define FIRST_INTERVAL_NS (10 * NS_PER_MS)
#define LAST_INTERVAL_NS (2 * NS_PER_S)
#define LEAST_WATCH_NS (20 * NS_PER_MS)
#define LONGEST_WATCH_NS (500 * NS_PER_MS)
#define COST_SHARE 0.005             // of a CPU, for all of a process's watches
#define SAVED_UP_NS (50 * NS_PER_MS) // the time whose unused share may be spent later

struct lock {
    struct holders *all;
    struct spin spin;          // the latest wait
    bool is_shared;            // with other processes
    pid_t waiter;              // whose that was
    int64_t waited_ns;         // and when
    unsigned new_waits;        // since the last watch
    unsigned recent_waits;     // halved every HALVING_NS
    struct critical *critical; // NULL unless it is studied
    GHashTable *users;         // the threads that were seen to wait for it or write to it

    struct write_watch *watch;
    struct spin watched;
    int64_t due_ns; // when the watch ends, or the next may begin
    int64_t interval_ns;
    bool has_learnt;
};

struct user {
    int64_t sampled_ns;
    uint64_t latest_lock;
};

struct holders {
    struct session *session;
    struct live_process *process;
    struct disassembly *disassembly;
    struct event *release;
    GHashTable *locks;          // by address
    GPtrArray *studied;         // some of them
    GHashTable *users;          // struct user, by struct live_thread
    GHashTable *named;          // the addresses that have a row in lock_name
    struct watch_allowance own; // its count is of all this process's watches
    struct watch_allowance *shared;
    int64_t halved_ns;
};

static struct watch_allowance *allowance_of(const struct lock *lock)
{
    return lock->is_shared ? lock->all->shared : &lock->all->own;
}

static void count_watch(const struct lock *lock, int change)
{
    lock->all->own.watches += change;
    lock->all->shared->watches += lock->is_shared ? change : 0;
}

static void end_watch(struct lock *lock, int64_t now_ns)
{
    struct holders *all = lock->all;
    int64_t cost_ns = write_watch_cost_ns(lock->watch);
    g_clear_pointer(&lock->watch, write_watch_free);
    count_watch(lock, -1);
    session_charge(all->session, cost_ns);
    allowance_of(lock)->affordable_ns =
        MAX(allowance_of(lock)->affordable_ns, now_ns - SAVED_UP_NS) +
        (int64_t)(cost_ns / COST_SHARE);
    lock->interval_ns =
        lock->has_learnt ? lock->interval_ns : MIN(2 * lock->interval_ns, LAST_INTERVAL_NS);
    lock->due_ns = now_ns + lock->interval_ns;
}

static void lock_free(void *data)
{
    struct lock *lock = data;
    count_watch(lock, lock->watch ? -1 : 0);
    g_ptr_array_remove(lock->all->studied, lock);
    write_watch_free(lock->watch);
    critical_free(lock->critical);
    g_hash_table_unref(lock->users);
    g_free(lock);
}

struct holders *holders_new(struct session *session, struct live_process *process,
                            struct disassembly *disassembly, struct event *release,
                            struct watch_allowance *shared)
{
    struct holders *all = g_new(struct holders, 1);
    *all = (struct holders){session,
                            process,
                            disassembly,
                            release,
                            g_hash_table_new_full(NULL, NULL, NULL, lock_free),
                            g_ptr_array_new(),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            g_hash_table_new(NULL, NULL),
                            .shared = shared};
    return all;
}

void holders_free(struct holders *all)
{
    if (!all)
        return;
    g_hash_table_unref(all->locks);
    g_ptr_array_unref(all->studied);
    g_hash_table_unref(all->users);
    g_hash_table_unref(all->named);
    g_free(all);
}

static struct user *find_user(struct holders *all, const struct live_thread *thread)
{
    struct user *user = g_hash_table_lookup(all->users, thread);
    if (!user)
        g_hash_table_insert(all->users, (void *)thread, user = g_new0(struct user, 1));
    return user;
}

static void note_use(struct lock *lock, const struct live_thread *thread)
{
    find_user(lock->all, thread)->latest_lock = lock->spin.address;
    g_hash_table_add(lock->users, (void *)thread);
}

void holders_thread_ended(struct holders *all, const struct live_thread *thread)
{
    g_hash_table_remove(all->users, thread);
    GHashTableIter each;
    g_hash_table_iter_init(&each, all->locks);
    for (struct lock *lock; g_hash_table_iter_next(&each, NULL, (void **)&lock);)
        g_hash_table_remove(lock->users, thread);
}

// A file's variables follow its code.
static void write_name(struct holders *all, uint64_t address)
{
    const struct mapping *below = NULL, *mapping;
    for (size_t i = 0;
         (mapping = space_mapping(all->process->space, i)) && mapping->start <= address; i++)
        below = mapping->binary ? mapping : below;
    struct binary_symbol variable;
    if (!below || !binary_variable_at(below->binary, address - below->bias, &variable) ||
        !g_hash_table_add(all->named, GSIZE_TO_POINTER(address)))
        return;
    g_autofree char *name = demangle(variable.name, false);
    writer_put(session_writer(all->session), TABLE_LOCK_NAME,
               &(struct lock_name){all->process->row.id, address, name});
}

// Whether there is room to study `lock`. Many calm locks must not keep out the one with a convoy.
static bool make_room(const struct lock *lock)
{
    GPtrArray *studied = lock->all->studied;
    if (studied->len < STUDIED_LIMIT)
        return true;
    struct lock *calmest = NULL;
    for (guint i = 0; i < studied->len; i++) {
        struct lock *other = studied->pdata[i];
        if (!other->watch && (!calmest || other->recent_waits < calmest->recent_waits))
            calmest = other;
    }
    if (!calmest || lock->recent_waits < DISPLACING_RATIO * MAX(calmest->recent_waits, 1))
        return false;
    g_clear_pointer(&calmest->critical, critical_free);
    g_ptr_array_remove(studied, calmest);
    return true;
}

static void begin_study(struct lock *lock)
{
    lock->critical = critical_new(lock->all->disassembly);
    lock->interval_ns = FIRST_INTERVAL_NS;
    g_ptr_array_add(lock->all->studied, lock);
}

// Counts `waits` more for the lock. NULL if there is no room to remember it.
static struct lock *count_waits(struct holders *all, const struct spin *spin, bool is_shared,
                                unsigned waits, int64_t time_ns)
{
    struct lock *lock = g_hash_table_lookup(all->locks, GSIZE_TO_POINTER(spin->address));
    if (!lock) {
        if (g_hash_table_size(all->locks) >= LOCK_LIMIT)
            return NULL;
        lock = g_new(struct lock, 1);
        *lock = (struct lock){all, .users = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(all->locks, GSIZE_TO_POINTER(spin->address), lock);
        if (spin->wait != WAIT_QUEUE)
            write_name(all, spin->address);
    }
    lock->spin = *spin;
    lock->is_shared = lock->watch ? lock->is_shared : is_shared;
    lock->waited_ns = time_ns;
    lock->new_waits += waits;
    lock->recent_waits += waits;
    return lock;
}

static void study_if_contended(struct lock *lock)
{
    if (!lock->critical && lock->new_waits >= LEAST_WAITS &&
        (lock->is_shared || g_hash_table_size(lock->users) > 1) && make_room(lock))
        begin_study(lock);
}

static void note_wait(struct holders *all, const struct live_thread *thread,
                      const struct spin *spin, bool is_shared, const struct trace *trace,
                      int64_t time_ns)
{
    struct lock *lock = count_waits(all, spin, is_shared, 1, time_ns);
    if (!lock)
        return;
    lock->waiter = (pid_t)thread->row.tid;
    note_use(lock, thread);
    study_if_contended(lock);
    if (lock->critical)
        critical_add_wait(lock->critical, trace);
}

void holders_suspect(struct holders *all, const struct spin *spin, int64_t time_ns)
{
    struct lock *lock = count_waits(all, spin, true, LEAST_WAITS, time_ns);
    if (lock)
        study_if_contended(lock);
}

// The innermost; where one function serves several locks, the one that the thread used last.
static uint64_t held_lock(const struct holders *all, const struct live_thread *thread,
                          const struct user *user, const struct trace *trace)
{
    uint64_t held = 0;
    size_t least_depth = SIZE_MAX;
    for (guint i = 0; i < all->studied->len; i++) {
        const struct lock *lock = all->studied->pdata[i];
        size_t depth = g_hash_table_contains(lock->users, thread)
                           ? critical_depth(lock->critical, trace)
                           : SIZE_MAX;
        if (depth < least_depth ||
            (depth == least_depth && held && lock->spin.address == user->latest_lock)) {
            least_depth = depth;
            held = lock->spin.address;
        }
    }
    return held;
}

uint64_t holders_inspect(struct holders *all, const struct live_thread *thread,
                         const struct spin *spin, bool is_shared, const struct trace *trace,
                         int64_t time_ns)
{
    struct user *user = find_user(all, thread);
    user->sampled_ns = MAX(user->sampled_ns, time_ns);
    if (spin->wait == WAIT_NONE)
        return held_lock(all, thread, user, trace);
    if (spin->address && spin->wait != WAIT_POLL && spin->wait != WAIT_FUTEX_OTHER)
        note_wait(all, thread, spin, is_shared, trace, time_ns);
    return 0;
}

// A holder may never have waited, so threads that are not known to use the lock are watched too.
static bool may_hold(const struct lock *lock, const struct live_thread *thread)
{
    const struct user *user = g_hash_table_lookup(lock->all->users, thread);
    return lock->all->process->threads->len <= FEW_THREADS ||
           (user && lock->waited_ns - user->sampled_ns < LIVELY_NS);
}

// Adds the lock's known users, or the others, until `tids` has `limit`. Each watch begins
// elsewhere.
static void add_threads(const struct lock *lock, bool known, guint limit, GArray *tids)
{
    const GPtrArray *threads = lock->all->process->threads;
    guint first = host_random();
    for (guint i = 0; i < threads->len && tids->len < limit; i++) {
        const struct live_thread *thread =
            threads->pdata[(first % threads->len + i) % threads->len];
        pid_t tid = (pid_t)thread->row.tid;
        // The owner of a queue's node writes to it for other reasons.
        bool owns_word = lock->spin.wait == WAIT_QUEUE && tid == lock->waiter;
        bool is_known = g_hash_table_contains(lock->users, thread);
        if (is_known == known && !owns_word && (is_known || may_hold(lock, thread)))
            g_array_append_val(tids, tid);
    }
}

static void begin_watch(struct lock *lock, int64_t now_ns)
{
    struct holders *all = lock->all;
    const struct spin *spin = &lock->spin;
    lock->new_waits = 0;
    lock->has_learnt = false;
    lock->due_ns = now_ns + CLAMP(2 * lock->interval_ns, LEAST_WATCH_NS, LONGEST_WATCH_NS);
    if (!spin->word || !spin->word_bytes || spin->word_bytes > 8 || spin->word % spin->word_bytes)
        return;
    g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
    add_threads(lock, true, THREAD_LIMIT / 2, tids);
    add_threads(lock, false, THREAD_LIMIT, tids);
    g_autoptr(GError) failure = NULL;
    lock->watch = write_watch_open(tids, spin->word, spin->word_bytes, &failure);
    lock->watched = *spin;
    count_watch(lock, lock->watch ? 1 : 0);
    if (failure) {
        allowance_of(lock)->affordable_ns = now_ns + FORGET_NS;
        writer_add_note(session_writer(all->session), &note_holders_estimated, all->process->row.id,
                        NONE, NULL, NOTE_TEXT("reason", failure->message));
    }
}

static void on_write(const struct capture *capture, void *data)
{
    struct lock *lock = data;
    struct holders *all = lock->all;
    const struct live_thread *thread = session_thread(all->session, capture->tid);
    if (!thread || thread->process != all->process)
        return;
    const struct trace *trace =
        stacks_trace(session_stacks(all->session), all->process->space, capture);
    note_use(lock, thread);
    if (!critical_add_write(lock->critical, &lock->watched, capture, trace))
        return;
    struct writer *writer = session_writer(all->session);
    struct event *event = all->release;
    if (!event->id)
        event->id = writer_event(writer, event->kind, event->name, event->unit);
    writer_put(writer, TABLE_SAMPLE,
               &(struct sample){capture->time_ns, 1, lock->watched.address, thread->row.id,
                                event->id, trace->stack_id});
}

static gboolean is_stale(G_GNUC_UNUSED void *address, void *data, void *now_ns)
{
    const struct lock *lock = data;
    return *(const int64_t *)now_ns - lock->waited_ns >
           (lock->critical ? FORGET_NS : FORGET_UNSTUDIED_NS);
}

static void halve_waits(G_GNUC_UNUSED void *address, void *lock, G_GNUC_UNUSED void *data)
{
    ((struct lock *)lock)->recent_waits /= 2;
}

static bool is_affordable(const struct lock *lock, int64_t now_ns)
{
    return now_ns >= allowance_of(lock)->affordable_ns &&
           (!lock->is_shared || lock->all->shared->watches < SHARED_WATCH_LIMIT);
}

void holders_tick(struct holders *all, int64_t now_ns)
{
    struct lock *next = NULL;
    for (guint i = 0; i < all->studied->len; i++) {
        struct lock *lock = all->studied->pdata[i];
        bool goes_on = lock->watch && write_watch_read(lock->watch, on_write, lock);
        lock->has_learnt |= critical_update(lock->critical);
        if (lock->watch && (!goes_on || now_ns >= lock->due_ns))
            end_watch(lock, now_ns);
        if (!lock->watch && lock->new_waits >= LEAST_WAITS && now_ns >= lock->due_ns &&
            is_affordable(lock, now_ns) && (!next || lock->due_ns < next->due_ns))
            next = lock;
    }
    if (next && all->own.watches < WATCH_LIMIT)
        begin_watch(next, now_ns);
    if (next && next->interval_ns <= LEAST_WATCH_NS) // there is much to learn yet
        session_hurry(all->session);
    g_hash_table_foreach_remove(all->locks, is_stale, &now_ns);
    if (now_ns - all->halved_ns >= HALVING_NS) {
        all->halved_ns = now_ns;
        g_hash_table_foreach(all->locks, halve_waits, NULL);
    }
}
