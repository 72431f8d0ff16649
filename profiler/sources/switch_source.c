// Context-switch records: when each thread takes a CPU, and whether it leaves it to sleep.
#include "profiler/host/clock.h"
#include "profiler/host/proc.h"
#include "profiler/notes.h"
#include "profiler/session/session.h"

#define RECORD_COST_NS 1500 // a switch makes two

// A thread that never switches makes no record, so /proc is asked for its state. The answer holds
// back to `since_ns` if, once the records up to the reading are in, there has still been none.
struct seed {
    pid_t tid;
    enum thread_state state;
};

struct switch_source {
    struct session *session;
    struct coverage coverage;
    int64_t since_ns; // records are whole from here on
    bool needs_seeds;
    GArray *seeds;
    int64_t seeds_read_ns;
};

static void *switch_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct switch_source *self = g_new0(struct switch_source, 1);
    self->session = session;
    self->coverage = (struct coverage){.source = SOURCE_SWITCHES, .evidence = EVIDENCE_EXACT};
    self->seeds = g_array_new(false, false, sizeof(struct seed));
    return self;
}

static void switch_free(void *data)
{
    struct switch_source *self = data;
    g_array_unref(self->seeds);
    g_free(self);
}

static void for_each_thread(struct switch_source *self,
                            void (*visit)(struct switch_source *, struct live_thread *, int64_t),
                            int64_t time_ns)
{
    const GPtrArray *processes = session_processes(self->session);
    for (guint i = 0; i < processes->len; i++) {
        const struct live_process *process = processes->pdata[i];
        for (guint n = 0; n < process->threads->len; n++)
            visit(self, process->threads->pdata[n], time_ns);
    }
}

static void forget_state(struct switch_source *self, struct live_thread *thread, int64_t time_ns)
{
    if (thread->state != STATE_UNKNOWN)
        session_switch(self->session, thread, STATE_UNKNOWN, time_ns);
}

static void read_seed(struct switch_source *self, struct live_thread *thread,
                      G_GNUC_UNUSED int64_t time_ns)
{
    struct proc_stat stat;
    pid_t tid = (pid_t)thread->row.tid;
    if (thread->state == STATE_UNKNOWN && proc_stat((pid_t)thread->process->row.pid, tid, &stat))
        g_array_append_vals(
            self->seeds, &(struct seed){tid, stat.state == 'R' ? STATE_RUNNING : STATE_ASLEEP}, 1);
}

// When the first state that is learnt of a thread began.
static int64_t first_known_ns(const struct switch_source *self, const struct live_thread *thread)
{
    return MAX(self->since_ns, thread->row.start_ns);
}

static void switch_tick(void *data, G_GNUC_UNUSED int64_t now_ns)
{
    struct switch_source *self = data;
    int64_t horizon_ns = session_horizon_ns(self->session);
    if (self->needs_seeds && self->coverage.id && horizon_ns > self->since_ns) {
        self->needs_seeds = false;
        for_each_thread(self, read_seed, 0);
        self->seeds_read_ns = clock_now_ns();
    }
    if (horizon_ns <= self->seeds_read_ns)
        return;
    for (guint i = 0; i < self->seeds->len; i++) {
        const struct seed *seed = &g_array_index(self->seeds, struct seed, i);
        struct live_thread *thread = session_thread(self->session, seed->tid);
        if (thread && thread->state == STATE_UNKNOWN)
            session_switch(self->session, thread, seed->state, first_known_ns(self, thread));
    }
    g_array_set_size(self->seeds, 0);
}

static void start_over(struct switch_source *self, struct span gap)
{
    for_each_thread(self, forget_state, gap.start_ns);
    g_array_set_size(self->seeds, 0);
    self->since_ns = MAX(self->since_ns, gap.end_ns);
    self->needs_seeds = true;
}

static void on_toggle(void *data, bool on, int64_t time_ns)
{
    struct switch_source *self = data;
    start_over(self, (struct span){time_ns, time_ns});
    if (on)
        writer_cover(session_writer(self->session), &self->coverage, time_ns);
    else
        writer_uncover(session_writer(self->session), &self->coverage, time_ns);
}

static void switch_lost(void *data, enum stream stream, struct span gap)
{
    if (stream == STREAM_SWITCHES)
        start_over(data, gap);
}

static void on_record(void *data, struct live_thread *thread, const struct record *record)
{
    struct switch_source *self = data;
    bool leaves = record->type == RECORD_SLEEP || record->type == RECORD_PREEMPT;
    if (!leaves && record->type != RECORD_SWITCH_IN)
        return;
    if (leaves && thread->state == STATE_UNKNOWN) // then it has been running all along
        session_switch(self->session, thread, STATE_RUNNING, first_known_ns(self, thread));
    enum thread_state out = record->type == RECORD_SLEEP ? STATE_ASLEEP : STATE_PREEMPTED;
    session_switch(self->session, thread, leaves ? out : STATE_RUNNING, record->time_ns);
}

static void switch_thread_began(void *data, struct live_thread *thread)
{
    struct switch_source *self = data;
    if (thread->first_state == STATE_UNKNOWN)
        self->needs_seeds = true;
    else if (self->coverage.id && thread->row.start_ns >= self->since_ns)
        session_switch(self->session, thread, thread->first_state, thread->row.start_ns);
}

static bool switch_start(void *data, G_GNUC_UNUSED GError **error)
{
    struct switch_source *self = data;
    const struct listener_options options = {.name = "context switches",
                                             .hook = {HOOK_SWITCHES},
                                             .stream = STREAM_SWITCHES,
                                             .tier = TIER_SWITCHES,
                                             .cost_ns = RECORD_COST_NS,
                                             .record = on_record,
                                             .toggled = on_toggle,
                                             .data = self};
    g_autoptr(GError) failure = NULL;
    if (!session_listen(self->session, &options, &failure))
        writer_add_note(session_writer(self->session), &note_source_left_out, 0, NONE, options.name,
                        NOTE_TEXT("reason", failure->message));
    return true;
}

const struct source_class switch_source = {.needs = {HOOK_SWITCHES},
                                           .open = switch_open,
                                           .start = switch_start,
                                           .thread_began = switch_thread_began,
                                           .lost = switch_lost,
                                           .tick = switch_tick,
                                           .tick_ns = 10 * NS_PER_MS,
                                           .free = switch_free};
