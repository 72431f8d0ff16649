// The time for which threads are held still from outside: by a stop signal, by a debugger, or by
// the freezer of their cgroup. To switch records all three look like any other sleep.
//
// A signal or a debugger stops a thread by making it run into the kernel and sleep there. So one
// reading of its state settles a whole sleep, and the switch records give the ends. Without those,
// threads are read in turn. A cgroup is polled, since version 1 freezes a sleeper where it lies.
//
// The scheduler's BPF programs see a thread's state as it leaves its CPU. Where they tell of it,
// nothing is polled but a cgroup of version 1.
#include "profiler/host/clock.h"
#include "profiler/host/proc.h"
#include "profiler/notes.h"
#include "profiler/sources/cgroup.h"
#include "profiler/sources/membership.h"
#include "profiler/sources/waits/hooks.h"

#define PERIOD_NS (10 * NS_PER_MS)
// A shorter sleep is not worth a reading.
#define LEAST_SLEEP_NS (5 * NS_PER_MS)
// A freeze that goes on is written in pieces, so that a recording that is cut off has it.
#define PIECE_NS (500 * NS_PER_MS)
// If we did not run for this long, we may have been frozen together with the target.
#define ABSENCE_NS (500 * NS_PER_MS)

enum queue {
    QUEUE_UNREAD,       // in a sleep that has not been read, oldest first
    QUEUE_BLIND,        // it has no switch records
    QUEUE_BLIND_FROZEN, // likewise, and is frozen
    QUEUE_NONE,
};
// How many readings a queue gets in a tick, besides those that find a change.
static const unsigned readings_per_tick[QUEUE_NONE] = {8, 2, 1};

struct freeze_state {
    const struct live_thread *thread;
    GList link; // in its queue
    enum queue queue;
    int64_t free_ns;  // when it was last known not to be frozen; 0 for never
    int64_t found_ns; // when it was found frozen; 0 if it is not
    int64_t start_ns; // of the part of that freeze that is not yet written
    bool is_told;     // we will be told when it ends
};

// What is known of one cgroup.
struct freezer {
    char *path; // see cgroup_freezer; NULL if it cannot be frozen, or is out of view
    bool frozen;
};

enum { HIERARCHIES = 2 };

// To end the sentence "Threads were frozen by".
static const char *const causes[] = {[HELD_BY_SIGNAL] = "a stop signal",
                                     [HELD_BY_TRACER] = "a debugger or a tracer",
                                     [HELD_BY_FREEZER] = "their cgroup's freezer"};

struct freezes {
    struct session *session;
    bool is_told;
    struct membership *memberships[HIERARCHIES];
    size_t hierarchies;
    GHashTable *states; // by struct live_thread
    GHashTable *frozen; // those of them that are, likewise
    GQueue queues[QUEUE_NONE];
    struct coverage coverage;
    int64_t polled_ns, polled_cpu_ns, written_ns;
};

static void enqueue(struct freezes *freezes, struct freeze_state *known, enum queue queue)
{
    if (known->queue != QUEUE_NONE)
        g_queue_unlink(&freezes->queues[known->queue], &known->link);
    known->queue = queue;
    if (queue != QUEUE_NONE)
        g_queue_push_tail_link(&freezes->queues[queue], &known->link);
}

static void write_piece(struct freezes *freezes, struct freeze_state *known, int64_t end_ns)
{
    if (end_ns <= known->start_ns)
        return;
    writer_put(
        session_writer(freezes->session), TABLE_STALL,
        &(struct stall){known->start_ns, end_ns, known->thread->row.id, .kind = KIND_FROZEN});
    known->start_ns = end_ns;
}

static void thaw(struct freezes *freezes, struct freeze_state *known, int64_t end_ns)
{
    if (!g_hash_table_remove(freezes->frozen, known->thread))
        return;
    write_piece(freezes, known, end_ns);
    known->found_ns = 0;
    known->is_told = false;
    known->free_ns = MAX(known->free_ns, end_ns - 1);
}

// A freeze began with the sleep that it was found in, unless that sleep was free at first.
static void date_freeze(struct freeze_state *known)
{
    const struct live_thread *thread = known->thread;
    bool whole = thread->state == STATE_ASLEEP && thread->state_ns > known->free_ns;
    known->start_ns = whole ? thread->state_ns : known->found_ns;
}

static enum held_by read_cause(const struct freezes *freezes, const struct live_thread *thread)
{
    for (size_t i = 0; i < freezes->hierarchies; i++) {
        const struct cgroup *cgroup = membership_of(freezes->memberships[i], thread->process);
        if (cgroup && ((const struct freezer *)cgroup->data)->frozen)
            return HELD_BY_FREEZER;
    }
    struct proc_stat stat;
    if (freezes->is_told ||
        !proc_stat((pid_t)thread->process->row.pid, (pid_t)thread->row.tid, &stat))
        return HELD_BY_NOTHING;
    return stat.state == 'T'   ? HELD_BY_SIGNAL
           : stat.state == 't' ? HELD_BY_TRACER
                               : HELD_BY_NOTHING;
}

static void freeze(struct freezes *freezes, struct freeze_state *known, enum held_by cause,
                   int64_t found_ns)
{
    known->found_ns = found_ns;
    g_hash_table_insert(freezes->frozen, (void *)known->thread, known);
    writer_add_note(session_writer(freezes->session), &note_frozen, 0, found_ns, NULL,
                    NOTE_TEXT("cause", causes[cause]));
}

// Returns whether it found a change.
static bool look(struct freezes *freezes, struct freeze_state *known)
{
    if (known->is_told) {
        enqueue(freezes, known, QUEUE_NONE);
        return false;
    }
    int64_t before_ns = clock_now_ns();
    enum held_by cause = read_cause(freezes, known->thread);
    bool changed = !cause != !known->found_ns;
    if (!cause) {
        thaw(freezes, known, freezes->polled_ns);
        known->free_ns = freezes->is_told ? known->free_ns : before_ns;
    } else if (changed) {
        freeze(freezes, known, cause, clock_now_ns());
        date_freeze(known);
    }
    bool blind = !freezes->is_told && known->thread->state == STATE_UNKNOWN;
    enqueue(freezes, known, !blind ? QUEUE_NONE : cause ? QUEUE_BLIND_FROZEN : QUEUE_BLIND);
    return changed;
}

// `free_ns` is when the process's cgroup was last known to be thawed, or 0.
static void look_at_process(struct freezes *freezes, const struct live_process *process,
                            int64_t free_ns)
{
    for (guint i = 0; i < process->threads->len; i++) {
        struct freeze_state *known =
            g_hash_table_lookup(freezes->states, process->threads->pdata[i]);
        if (!known)
            continue;
        known->free_ns = MAX(known->free_ns, free_ns);
        look(freezes, known);
    }
}

static void freezer_free(void *data)
{
    g_free(((struct freezer *)data)->path);
    g_free(data);
}

static void on_review(void *self, struct cgroup *cgroup, pid_t pid)
{
    struct freezes *freezes = self;
    if (cgroup->data)
        return;
    struct freezer *freezer = cgroup->data = g_new0(struct freezer, 1);
    if (freezes->is_told && cgroup->name[0] == ':') // of version 2
        return;
    if (cgroup_freezer("/proc", pid, cgroup->name, &freezer->path)) {
        freezer->frozen = freezer->path && cgroup_is_frozen(freezer->path);
    } else if (freezes->coverage.evidence != EVIDENCE_LOWER_BOUND) {
        struct writer *writer = session_writer(freezes->session);
        writer_uncover(writer, &freezes->coverage, freezes->polled_ns);
        freezes->coverage.evidence = EVIDENCE_LOWER_BOUND;
        writer_cover(writer, &freezes->coverage, freezes->polled_ns);
    }
}

static void on_placed(void *self, const struct live_process *process,
                      struct cgroup *cgroup G_GNUC_UNUSED, bool moved,
                      int64_t time_ns G_GNUC_UNUSED)
{
    if (moved)
        look_at_process(self, process, 0);
}

static void *freezes_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    static const struct membership_class classes[HIERARCHIES] = {
        {"freezer", on_review, on_placed, freezer_free}, {"", on_review, on_placed, freezer_free}};
    bool is_told = session_offers(session, &(struct hook)WAITS_HOOK, NULL);
    struct freezes *freezes = g_new(struct freezes, 1);
    *freezes = (struct freezes){
        .session = session,
        .is_told = is_told,
        .hierarchies = is_told ? 1 : HIERARCHIES,
        .states = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .frozen = live_thread_table_new(NULL),
        .coverage = {.source = SOURCE_FREEZES,
                     .evidence = EVIDENCE_SAMPLED,
                     .period_ns = PERIOD_NS},
    };
    for (size_t i = 0; i < freezes->hierarchies; i++)
        freezes->memberships[i] = membership_new(&classes[i], freezes);
    return freezes;
}

static void freezes_process_began(void *self, struct live_process *process)
{
    struct freezes *freezes = self;
    if (!freezes->polled_ns) {
        freezes->polled_ns = process->row.start_ns;
        writer_cover(session_writer(freezes->session), &freezes->coverage, freezes->polled_ns);
    }
    for (size_t i = 0; i < freezes->hierarchies; i++)
        membership_add(freezes->memberships[i], process);
}

static void freezes_process_ended(void *self, struct live_process *process)
{
    struct freezes *freezes = self;
    for (size_t i = 0; i < freezes->hierarchies; i++)
        membership_remove(freezes->memberships[i], process);
}

static void freezes_thread_began(void *self, struct live_thread *thread)
{
    struct freezes *freezes = self;
    struct freeze_state *known = g_new(struct freeze_state, 1);
    *known = (struct freeze_state){thread, {.data = known}, QUEUE_NONE};
    g_hash_table_insert(freezes->states, thread, known);
    if (thread->state == STATE_UNKNOWN)
        enqueue(freezes, known, QUEUE_BLIND);
}

static void freezes_thread_ended(void *self, struct live_thread *thread)
{
    struct freezes *freezes = self;
    struct freeze_state *known = g_hash_table_lookup(freezes->states, thread);
    thaw(freezes, known, thread->row.end_ns);
    enqueue(freezes, known, QUEUE_NONE);
    g_hash_table_remove(freezes->states, thread);
}

static void freezes_switched(void *self, struct live_thread *thread)
{
    struct freezes *freezes = self;
    struct freeze_state *known = g_hash_table_lookup(freezes->states, thread);
    if (!known)
        return;
    if (thread->state == STATE_UNKNOWN) {
        enqueue(freezes, known, known->found_ns ? QUEUE_BLIND_FROZEN : QUEUE_BLIND);
    } else if (thread->state_ns <= known->found_ns) { // records come later than readings
        date_freeze(known);
        enqueue(freezes, known, QUEUE_NONE);
    } else {
        if (known->found_ns)
            thaw(freezes, known, thread->state_ns);
        enqueue(freezes, known, thread->state == STATE_ASLEEP ? QUEUE_UNREAD : QUEUE_NONE);
    }
}

static void freezes_held(void *self, struct live_thread *thread, const struct hold_span *hold)
{
    struct freezes *freezes = self;
    struct freeze_state *known = g_hash_table_lookup(freezes->states, thread);
    if (hold->by && !known->found_ns &&
        (hold->goes_on || span_length(hold->span) >= LEAST_SLEEP_NS)) {
        freeze(freezes, known, hold->by, hold->span.end_ns);
        known->start_ns = MAX(hold->span.start_ns, known->free_ns);
        known->is_told = true;
    }
    if (known->is_told && !hold->goes_on)
        thaw(freezes, known, hold->span.end_ns);
}

static void poll_cgroups(struct freezes *freezes, struct membership *membership, int64_t now_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, membership_cgroups(membership));
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct cgroup *cgroup = value;
        struct freezer *freezer = cgroup->data;
        if (freezer->path)
            session_hurry(freezes->session);
        if (!freezer->path || cgroup_is_frozen(freezer->path) == freezer->frozen)
            continue;
        freezer->frozen = !freezer->frozen;
        for (guint i = 0; i < cgroup->members->len; i++)
            look_at_process(freezes, cgroup->members->pdata[i],
                            freezer->frozen ? freezes->polled_ns : 0);
    }
    membership_tick(membership, now_ns);
}

static void serve(struct freezes *freezes, enum queue id)
{
    GQueue *queue = &freezes->queues[id];
    int64_t ripe_ns = session_horizon_ns(freezes->session) - LEAST_SLEEP_NS;
    for (unsigned left = queue->length, readings = 0; left && readings < readings_per_tick[id];
         left--) {
        struct freeze_state *known = queue->head->data;
        if (id == QUEUE_UNREAD && known->thread->state_ns > ripe_ns)
            return;
        readings += !look(freezes, known);
    }
}

static void write_pieces(struct freezes *freezes, int64_t end_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, freezes->frozen);
    for (void *known; g_hash_table_iter_next(&each, NULL, &known);)
        if (((const struct freeze_state *)known)->found_ns < end_ns)
            write_piece(freezes, known, end_ns);
    freezes->written_ns = end_ns;
}

static void poll_all(struct freezes *freezes, int64_t now_ns)
{
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t absent_ns = now_ns - freezes->polled_ns - (cpu_ns - freezes->polled_cpu_ns);
    if (absent_ns >= ABSENCE_NS) {
        writer_uncover(session_writer(freezes->session), &freezes->coverage, freezes->polled_ns);
        writer_cover(session_writer(freezes->session), &freezes->coverage, now_ns);
    }
    for (size_t i = 0; i < freezes->hierarchies; i++)
        poll_cgroups(freezes, freezes->memberships[i], now_ns);
    for (enum queue id = 0; id < QUEUE_NONE; id++)
        serve(freezes, id);
    freezes->polled_ns = now_ns;
    freezes->polled_cpu_ns = cpu_ns;
}

static void freezes_tick(void *self, int64_t now_ns)
{
    struct freezes *freezes = self;
    if (!freezes->polled_ns)
        return;
    poll_all(freezes, now_ns);
    int64_t horizon_ns = session_horizon_ns(freezes->session);
    if (horizon_ns - freezes->written_ns >= PIECE_NS)
        write_pieces(freezes, horizon_ns);
}

static void freezes_stop(void *self, int64_t end_ns)
{
    struct freezes *freezes = self;
    if (end_ns - freezes->polled_ns >= ABSENCE_NS)
        writer_uncover(session_writer(freezes->session), &freezes->coverage, freezes->polled_ns);
    write_pieces(freezes, end_ns);
}

static void freezes_free(void *self)
{
    struct freezes *freezes = self;
    for (size_t i = 0; i < freezes->hierarchies; i++)
        membership_free(freezes->memberships[i]);
    g_hash_table_unref(freezes->frozen);
    g_hash_table_unref(freezes->states);
    g_free(freezes);
}

const struct source_class freeze_source = {
    .open = freezes_open,
    .process_began = freezes_process_began,
    .process_ended = freezes_process_ended,
    .thread_began = freezes_thread_began,
    .thread_ended = freezes_thread_ended,
    .switched = freezes_switched,
    .held = freezes_held,
    .tick = freezes_tick,
    .tick_ns = PERIOD_NS,
    .stop = freezes_stop,
    .free = freezes_free,
};
