// Waits for Go's sync.Mutex and sync.RWMutex. The waiters are sampled from the runtime's own table,
// which costs the program nothing however hot a lock is. A mutex has no owner, so its holder is
// known by the stack that next wakes a waiter, from a probe.
#include "profiler/notes.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/go/go_program.h"
#include "profiler/runtimes/go/waiters.h"
#include "profiler/sources/polling.h"
#include "profiler/stacks/elf/gopclntab.h"

#include <errno.h>

#define TELLING_FRAMES 6 // the innermost ones, in which a lock's own functions are
#define REST_FACTOR 50   // looks take one part in so many of a core, at most
#define NAME_LIMIT 1024
#define LONG_WAIT_NS (3 * CLIENT_TICK_NS)

struct go {
    struct client_target target;
    struct writer *writer;
    struct waiters *waiters;
    struct mutex_waits *waits;
    struct coverage coverage;
    GHashTable *named; // a set of locks
    uint8_t wrapper_kind;
    int64_t due_ns, lost_ns;
};

static bool function_of(const struct trace_frame *frame, struct go_function *function)
{
    const struct mapping *mapping = frame->mapping;
    return mapping && mapping->binary && binary_go(mapping->binary) &&
           gopclntab_function_at(binary_go(mapping->binary),
                                 frame->pc - frame->is_return - mapping->bias, function);
}

// The caller of the semaphore's function tells which of a lock's semaphores it is. A reader's is
// the program's own, since RLock is inlined.
static struct go_stack unwind_waiter(void *data, const struct capture *capture)
{
    struct go *self = data;
    const struct trace *trace =
        stacks_trace(session_stacks(self->target.session), self->target.process->space, capture);
    struct go_function callee = {""}, caller;
    bool is_parked = false;
    for (size_t i = 0; i < MIN(trace->count, TELLING_FRAMES); i++, callee = caller) {
        if (!function_of(&trace->frames[i], &caller))
            break;
        if (g_pattern_match_simple("*sync.runtime_Semacquire*Mutex*", callee.name))
            return (struct go_stack){g_str_has_suffix(caller.name, "Mutex).lockSlow") ? GO_MUTEX
                                     : g_str_has_suffix(caller.name, "RWMutex).Lock") ? GO_WRITER
                                                                                      : GO_READER,
                                     trace->stack_id};
        if (is_parked)
            return (struct go_stack){GO_OTHER};
        is_parked = g_str_equal(callee.name, "runtime.semacquire1");
    }
    return (struct go_stack){GO_TORN};
}

static void name_lock(struct go *self, uint64_t lock)
{
    struct binary_symbol variable;
    if (g_hash_table_size(self->named) < NAME_LIMIT &&
        binary_variable_at(self->target.binary, lock - self->target.bias, &variable) &&
        g_hash_table_add(self->named, GSIZE_TO_POINTER(lock)))
        writer_put(self->writer, TABLE_LOCK_NAME,
                   &(struct lock_name){self->target.process->row.id, lock, variable.name});
}

static void write_waits(struct go *self, int64_t horizon_ns)
{
    for (struct lock_wait row; mutex_waits_take(self->waits, horizon_ns, &row);) {
        row.process_id = self->target.process->row.id;
        name_lock(self, row.address);
        if (row.weight_ns > 0)
            writer_put(self->writer, TABLE_LOCK_WAIT, &row);
    }
}

static void end_waits(struct go *self)
{
    g_autoptr(GArray) nobody = g_array_new(false, false, sizeof(struct sighting));
    mutex_waits_look(self->waits, clock_now_ns(), nobody);
}

// For a process that has taken back the right to read it. Any coverage would let an analysis say
// that its locks were examined, so none is left.
static void give_up(struct go *self)
{
    end_waits(self);
    writer_uncover(self->writer, &self->coverage, self->coverage.start_ns);
    self->due_ns = INT64_MAX;
}

static void go_tick(void *data, int64_t now_ns)
{
    struct go *self = data;
    write_waits(self, session_horizon_ns(self->target.session));
    if (now_ns < self->due_ns)
        return;
    int64_t cpu_ns = polling_cpu_ns();
    now_ns = clock_now_ns();
    const GArray *sightings = waiters_take(self->waiters, self->waits, now_ns);
    bool is_refused = !sightings && errno == EPERM;
    self->due_ns =
        polling_due_with_reserve_ns(self->due_ns, now_ns, polling_cpu_ns() - cpu_ns, REST_FACTOR);
    if (is_refused && self->coverage.id)
        give_up(self);
    if (!sightings)
        return;
    if (!self->coverage.id)
        writer_cover(self->writer, &self->coverage, now_ns);
    mutex_waits_look(self->waits, now_ns, sightings);
    if (sightings->len)
        session_hurry(self->target.session);
    // A hot lock has the probes shed, but they cost nothing while one hold lasts.
    if (mutex_waits_longest_ns(self->waits) >= LONG_WAIT_NS)
        session_recall(self->target.session, TIER_RELEASE_PROBES);
}

// A deferred call is made by a wrapper, which Go's own tracebacks leave out too.
static void go_released(void *data, const struct firing *firing)
{
    struct go *self = data;
    uint64_t lock = waiters_lock_of(self->waiters, (uint64_t)firing->value);
    session_hurry(self->target.session);
    if (!lock || !mutex_waits_see_release(self->waits, lock, firing->time_ns))
        return;
    struct stacks *stacks = session_stacks(self->target.session);
    const struct trace *trace = stacks_trace(stacks, self->target.process->space, firing->capture);
    size_t holder = trace->first_user;
    struct go_function function;
    while (holder + 1 < trace->count && function_of(&trace->frames[holder], &function) &&
           (function.kind == self->wrapper_kind || g_str_has_prefix(function.name, "sync.") ||
            g_str_has_prefix(function.name, "internal/sync.")))
        holder++;
    mutex_waits_release(self->waits, lock, firing->time_ns, MAX(firing->since_ns, self->lost_ns),
                        firing->thread->row.id,
                        stacks_callers(stacks, self->target.process->space, holder));
}

static void go_lost(void *self, int64_t time_ns)
{
    ((struct go *)self)->lost_ns = time_ns;
}

static void go_forget(void *data)
{
    struct go *self = data;
    write_waits(self, INT64_MAX);
    mutex_waits_forget_stacks(self->waits);
    waiters_forget_stacks(self->waiters);
}

// The number differs between versions. The linker gives it to this function too.
static uint8_t find_wrapper_kind(struct binary *binary)
{
    g_autoptr(GArray) found = binary_find_symbols(binary, "runtime.deferreturn");
    struct go_function function;
    return found->len &&
                   gopclntab_function_at(binary_go(binary),
                                         ((struct binary_symbol *)found->data)->address, &function)
               ? function.kind
               : UINT8_MAX;
}

static void *go_open(const struct client_target *target)
{
    const struct process *row = &target->process->row;
    g_autofree char *name = binary_go(target->binary) ? go_program_version(target->binary) : NULL;
    const struct go_version *version = name ? go_version_find(name) : NULL;
    struct go_table table = version ? go_program_semaphores(target->binary) : (struct go_table){0};
    if (!table.address) {
        writer_add_note(session_writer(target->session), &note_locks_unknown_version, row->id, NONE,
                        name ? name : "this version of Go");
        return NULL;
    }
    struct go *self = g_new(struct go, 1);
    *self = (struct go){
        *target,
        session_writer(target->session),
        waiters_new((struct semaphores){(pid_t)row->pid, table.address + target->bias, version,
                                        table.entry_bytes},
                    unwind_waiter, self),
        mutex_waits_new(clock_now_ns()),
        {0, row->id, SOURCE_RUNTIME_LOCKS, EVIDENCE_SAMPLED, .period_ns = CLIENT_TICK_NS},
        g_hash_table_new(NULL, NULL),
        find_wrapper_kind(target->binary)};
    return self;
}

static void go_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive G_GNUC_UNUSED,
                     int64_t deadline_ns G_GNUC_UNUSED)
{
    struct go *self = data;
    end_waits(self);
    write_waits(self, INT64_MAX);
    if (waiters_torn(self->waiters))
        writer_add_note(self->writer, &note_locks_torn, self->target.process->row.id, NONE, NULL,
                        NOTE_NUMBER("waiters", waiters_torn(self->waiters)));
    waiters_free(self->waiters);
    mutex_waits_free(self->waits);
    g_hash_table_unref(self->named);
    g_free(self);
}

const struct client_class go_client = {.open = go_open,
                                       .tick = go_tick,
                                       .released = go_released,
                                       .lost = go_lost,
                                       .forget = go_forget,
                                       .close = go_close};
