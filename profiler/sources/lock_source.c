// Marks each sample with what its thread waits on, or with the lock that it holds.
#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/sources/holders.h"
#include "profiler/sources/shared_words.h"

// After so many samples wait for a lock in shared memory, and no more often than this, the
// processes that worked meanwhile are suspected of holding it: this many at most.
#define SUSPICION_WAITS 8
#define SUSPICION_NS (100 * NS_PER_MS)
#define SUSPECT_LIMIT 16

// Studying a process's code costs about a millisecond, which is all that many processes live. So of
// those that are younger than this, only so many are studied, and then one in each period.
#define NEWBORN_NS (10 * NS_PER_MS)
#define FREE_NEWBORNS 32
#define NEWBORN_PERIOD_NS (250 * NS_PER_MS)

struct lock_source {
    struct session *session;
    struct decoder *decoder;
    GHashTable *processes; // struct studied_process, by struct live_process
    struct event release;
    struct coverage coverage;
    struct shared_words *shared;
    struct watch_allowance shared_allowance;
    unsigned shared_waits; // since `suspected_ns`
    int64_t suspected_ns;
    int64_t newborns_ns; // a period later for each that was studied
};

struct studied_process {
    struct disassembly *disassembly;
    struct spins *spins;
    struct holders *holders;
    int64_t worked_ns; // its latest sample that waited for nothing
};

static void studied_process_free(void *data)
{
    struct studied_process *process = data;
    holders_free(process->holders);
    spins_free(process->spins);
    disassembly_free(process->disassembly);
    g_free(process);
}

static void *locks_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct lock_source *self = g_new(struct lock_source, 1);
    *self = (struct lock_source){
        session,
        decoder_new(),
        live_process_table_new(studied_process_free),
        {.kind = EVENT_LOCK_RELEASE, .name = "lock-release", .unit = "events"},
        {.source = SOURCE_LOCKS, .evidence = EVIDENCE_SAMPLED},
        shared_words_new(session),
    };
    return self;
}

static void locks_free(void *data)
{
    struct lock_source *self = data;
    g_hash_table_unref(self->processes);
    shared_words_free(self->shared);
    decoder_free(self->decoder);
    g_free(self);
}

static bool locks_start(void *data, G_GNUC_UNUSED GError **error)
{
    struct lock_source *self = data;
    writer_cover(session_writer(self->session), &self->coverage, clock_now_ns());
    return true;
}

static struct studied_process *study(struct lock_source *self, struct live_process *process)
{
    struct studied_process *studied = g_hash_table_lookup(self->processes, process);
    if (studied)
        return studied;
    struct disassembly *disassembly = disassembly_new(self->decoder, process->space);
    studied = g_new(struct studied_process, 1);
    *studied = (struct studied_process){
        disassembly, spins_new(disassembly),
        holders_new(self->session, process, disassembly, &self->release, &self->shared_allowance)};
    g_hash_table_insert(self->processes, process, studied);
    return studied;
}

// A process that holds a lock for long may never be seen to wait for it.
static void suspect_others(struct lock_source *self, const struct live_process *waiter,
                           struct spin spin, struct shared_word word, int64_t time_ns)
{
    if (++self->shared_waits < SUSPICION_WAITS || time_ns < self->suspected_ns + SUSPICION_NS)
        return;
    uint64_t word_distance = spin.word - spin.address;
    const GPtrArray *all = session_processes(self->session);
    for (guint i = 0, suspects = 0; i < all->len && suspects < SUSPECT_LIMIT; i++) {
        const struct live_process *process = all->pdata[i];
        const struct studied_process *studied = g_hash_table_lookup(self->processes, process);
        if (process == waiter || !studied || studied->worked_ns <= self->suspected_ns)
            continue;
        suspects++;
        spin.address = shared_words_address(self->shared, process, word, time_ns);
        spin.word = spin.address + word_distance;
        if (spin.address && shared_words_note(self->shared, process, spin.address, time_ns,
                                              &(struct shared_word){0}))
            holders_suspect(studied->holders, &spin, time_ns);
    }
    self->shared_waits = 0;
    self->suspected_ns = time_ns;
}

static bool may_study(struct lock_source *self, const struct live_thread *thread, int64_t time_ns)
{
    if (thread->first_state == STATE_UNKNOWN ||
        time_ns - thread->process->row.start_ns >= NEWBORN_NS ||
        g_hash_table_contains(self->processes, thread->process))
        return true;
    self->newborns_ns = MAX(self->newborns_ns, time_ns - FREE_NEWBORNS * NEWBORN_PERIOD_NS);
    if (self->newborns_ns >= time_ns)
        return false;
    self->newborns_ns += NEWBORN_PERIOD_NS;
    return true;
}

static void locks_inspect(void *data, struct live_thread *thread, enum event_kind kind,
                          const struct capture *capture, const struct trace *trace,
                          struct sample *row)
{
    if (kind != EVENT_CLOCK && kind != EVENT_SWITCH && kind != EVENT_ASLEEP)
        return;
    struct lock_source *self = data;
    if (kind == EVENT_CLOCK && !may_study(self, thread, row->time_ns))
        return;
    struct studied_process *process = study(self, thread->process);
    disassembly_follow(process->disassembly, (pid_t)thread->row.tid, row->time_ns);
    struct spin spin = spins_judge(process->spins, capture, trace);
    // It is the callers' code that tells a lock from a condition.
    if (LINK_REGISTER >= 0 && kind == EVENT_ASLEEP && spin.wait == WAIT_FUTEX_OTHER &&
        trace->count == trace->first_user + 1)
        writer_add_note(session_writer(self->session), &note_futex_callers_unknown,
                        thread->process->row.id, NONE, NULL);
    struct shared_word word;
    bool is_shared =
        spin.wait != WAIT_NONE && spin.wait != WAIT_QUEUE && spin.address &&
        shared_words_note(self->shared, thread->process, spin.address, row->time_ns, &word);
    if (is_shared && spin.word && spin.wait != WAIT_POLL && spin.wait != WAIT_FUTEX_OTHER)
        suspect_others(self, thread->process, spin, word, row->time_ns);
    if (spin.wait == WAIT_NONE)
        process->worked_ns = row->time_ns;
    uint64_t held =
        holders_inspect(process->holders, thread, &spin, is_shared, trace, row->time_ns);
    row->wait = spin.wait;
    row->address = spin.wait == WAIT_NONE ? held : spin.address;
}

static void locks_mapped(void *data, struct live_process *process, const struct mapping *mapping)
{
    struct lock_source *self = data;
    struct studied_process *studied = g_hash_table_lookup(self->processes, process);
    if (studied && mapping->binary) // it may stand where another file did
        disassembly_forget(studied->disassembly);
}

static void locks_thread_ended(void *data, struct live_thread *thread)
{
    struct lock_source *self = data;
    struct studied_process *studied = g_hash_table_lookup(self->processes, thread->process);
    if (studied)
        holders_thread_ended(studied->holders, thread);
}

static void locks_process_ended(void *data, struct live_process *process)
{
    struct lock_source *self = data;
    g_hash_table_remove(self->processes, process);
    shared_words_process_ended(self->shared, process);
}

static void locks_tick(void *data, int64_t now_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ((struct lock_source *)data)->processes);
    for (struct studied_process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);)
        holders_tick(process->holders, now_ns);
}

const struct source_class lock_source = {
    .open = locks_open,
    .start = locks_start,
    .process_ended = locks_process_ended,
    .thread_ended = locks_thread_ended,
    .mapped = locks_mapped,
    .inspect = locks_inspect,
    .tick = locks_tick,
    .tick_ns = 10 * NS_PER_MS,
    .free = locks_free,
};
