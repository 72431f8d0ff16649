// Long waits and each thread's totals, from the accounts that profiler/bpf/waits.bpf.c keeps. This
// file steers those programs, and merges what they send with what a sweep finds.
#include "profiler/bpf/waits/limits.h"
#include "profiler/notes.h"
#include "profiler/sources/polling.h"
#include "profiler/sources/waits/cover.h"
#include "profiler/sources/waits/hooks.h"
#include "profiler/sources/waits/lock_histogram.h"
#include "profiler/sources/waits/pace.h"
#include "profiler/sources/waits/wait_rows.h"

#define WAIT_COST_NS (10 * NS_PER_US) // with two walks of the kernel's stack
#define TOTALS_COST_NS NS_PER_US
#define STEER_PERIOD_NS (50 * NS_PER_MS)
#define OVERDUE_NS (250 * NS_PER_MS)
#define HISTOGRAM_PERIOD_NS NS_PER_S
#define CROWD_BYTES (1 << 20)
#define TOP_BYTES 256 // of a stack: enough for the caller of a function that has no frame

// What we do takes effect now, while messages come later. So it is held until they have caught up.
struct change {
    int64_t time_ns;
    struct detail detail;
    bool only_lessens;
};

struct waits {
    struct session *session;
    struct wait_parameters parameters;
    struct pace pace;
    struct wait_cover cover;
    struct wait_rows *rows; // NULL until we listen
    struct lock_histogram locks;
    bool is_listening;

    GArray *changes;    // oldest first
    GQueue sweeps;      // GString, likewise
    size_t swept_bytes; // of the first
    int64_t sweep_due_ns;
};

static void *waits_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    const struct profiler_options *user = session_options(session);
    bool copies = user->call_graph == CALL_GRAPH_AUTO || user->call_graph == CALL_GRAPH_DWARF;
    bool has_callers = user->call_graph != CALL_GRAPH_NONE;
    const struct hook locks = {HOOK_PROGRAM, .object = WAITS_OBJECT, .program = "on_lock_taken"};
    g_autoptr(GError) refusal = NULL;
    struct waits *self = g_new0(struct waits, 1);
    self->session = session;
    self->parameters.options =
        (struct wait_options){.stack_bytes = copies ? user->stack_bytes : TOP_BYTES,
                              .sweep_stack_bytes = has_callers ? user->stack_bytes : TOP_BYTES,
                              .kernel_chain = has_callers,
                              .user_chain = has_callers && user->call_graph != CALL_GRAPH_DWARF};
    report_set_rules(&self->parameters.options);
    self->cover = (struct wait_cover){session_writer(session),
                                      session_offers(session, &(struct hook)WAIT_PLACES_HOOK, NULL),
                                      session_offers(session, &locks, &refusal)};
    if (refusal)
        writer_add_note(session_writer(session), &note_kernel_locks_unseen, 0, NONE, NULL,
                        NOTE_TEXT("reason", refusal->message));
    self->changes = g_array_new(false, false, sizeof(struct change));
    return self;
}

static void waits_free(void *data)
{
    struct waits *self = data;
    wait_rows_free(self->rows);
    g_array_unref(self->changes);
    while (self->sweeps.length)
        g_string_free(g_queue_pop_head(&self->sweeps), true);
    g_free(self);
}

static struct detail detail_at(const struct waits *self, uint64_t threshold_ns, bool is_sampled)
{
    return (struct detail){(int64_t)threshold_ns,
                           (int64_t)is_sampled << self->parameters.settings.sample_shift};
}

static void take_message(struct waits *self, const struct message *head, const uint8_t *bytes)
{
    struct live_thread *thread = session_thread(self->session, (pid_t)head->ids.tid);
    if (head->type == MESSAGE_TOTALS || head->type == MESSAGE_GAP) {
        struct totals_message totals;
        if (!thread || head->bytes != sizeof totals)
            return;
        memcpy(&totals, bytes, sizeof totals);
        self->pace.buckets += totals.is_routine;
        wait_rows_add_totals(self->rows, thread, &totals);
        return;
    }
    struct wait_report report;
    if (!report_read(&report, bytes, head->bytes))
        return;
    uint64_t braked_ns = report.message.threshold_ns;
    if (braked_ns)
        wait_cover_lessen(&self->cover, detail_at(self, braked_ns, braked_ns < WAIT_CEILING_NS),
                          (int64_t)head->time_ns);
    if (thread)
        wait_rows_add_report(self->rows, thread, &report);
}

// False unless a whole message is there.
static bool read_head(const void *bytes, size_t size, struct message *head)
{
    if (size < sizeof *head)
        return false;
    memcpy(head, bytes, sizeof *head);
    return head->bytes >= sizeof *head && head->bytes <= size;
}

// Takes in what was held from before `time_ns`.
static void catch_up(struct waits *self, int64_t time_ns)
{
    while (self->changes->len &&
           g_array_index(self->changes, struct change, 0).time_ns <= time_ns) {
        const struct change *change = &g_array_index(self->changes, struct change, 0);
        (change->only_lessens ? wait_cover_lessen : wait_cover_set)(&self->cover, change->detail,
                                                                    change->time_ns);
        g_array_remove_index(self->changes, 0);
    }
    for (const GString *sweep; (sweep = g_queue_peek_head(&self->sweeps));) {
        const uint8_t *next = (const uint8_t *)sweep->str + self->swept_bytes;
        struct message head;
        if (!read_head(next, sweep->len - self->swept_bytes, &head)) {
            g_string_free(g_queue_pop_head(&self->sweeps), true);
            self->swept_bytes = 0;
        } else if ((int64_t)head.time_ns <= time_ns) {
            self->swept_bytes += head.bytes;
            take_message(self, &head, next);
        } else {
            return;
        }
    }
}

static void on_hit(void *data, G_GNUC_UNUSED struct live_thread *thread, const struct hit *hit)
{
    struct waits *self = data;
    struct message head;
    if (!self->rows || !read_head(hit->raw, hit->raw_bytes, &head))
        return;
    catch_up(self, (int64_t)head.time_ns);
    take_message(self, &head, hit->raw);
}

static void on_toggle(void *data, bool on, int64_t time_ns)
{
    struct waits *self = data;
    if (on) {
        // A launched command's first wait cannot come before the recording does.
        time_ns = MAX(time_ns, writer_header(session_writer(self->session))->start_ns);
        self->rows = wait_rows_new(self->session, time_ns);
        self->locks.written_ns = time_ns;
        wait_cover_set(&self->cover, detail_at(self, 0, true), time_ns);
    } else {
        catch_up(self, time_ns);
        wait_cover_end(&self->cover, time_ns);
    }
}

static void tune(struct waits *self)
{
    session_tune(self->session, WAITS_OBJECT, &self->parameters, sizeof self->parameters);
}

static void adopt_pace(struct waits *self)
{
    struct wait_settings *settings = &self->parameters.settings;
    self->pace.settings.overdue_ns = settings->overdue_ns;
    self->pace.settings.epoch = settings->epoch;
    *settings = self->pace.settings;
}

static struct wait_tally read_tally(struct waits *self)
{
    g_autoptr(GString) copies = session_iterate(self->session, WAITS_OBJECT, "wait_tallies");
    struct wait_tally sum = {0}, copy;
    if (!copies)
        return self->pace.latest;
    for (size_t at = 0; at + sizeof copy <= copies->len; at += sizeof copy) {
        memcpy(&copy, copies->str + at, sizeof copy);
        sum.charged_rows += copy.charged_rows;
        for (int step = 0; step < WAIT_STEPS; step++) {
            sum.waits[step] += copy.waits[step];
            sum.asleep_ns[step] += copy.asleep_ns[step];
        }
    }
    return sum;
}

// Coverage never claims more than held: less from before the change, and more only from after it,
// by when the brake may have come on again.
static void steer(struct waits *self, int64_t now_ns)
{
    const struct wait_settings *settings = &self->parameters.settings;
    struct wait_tally tally = read_tally(self);
    pace_update(&self->pace, &tally, session_wait_rate(self->session, WAIT_COST_NS), now_ns);
    adopt_pace(self);
    struct change changes[2] = {{now_ns, detail_at(self, settings->threshold_ns, true), true}};
    tune(self);
    changes[1].time_ns = clock_now_ns();
    uint64_t charged = read_tally(self).charged_rows;
    changes[1].detail = detail_at(self, braked_threshold_ns(settings, charged),
                                  !brake_stops_samples(settings, charged));
    g_array_append_vals(self->changes, changes, G_N_ELEMENTS(changes));
}

static void sweep(struct waits *self, int64_t now_ns)
{
    int64_t cpu_ns = polling_cpu_ns();
    GString *found = session_iterate(self->session, WAITS_OBJECT, "sweep");
    cpu_ns = polling_cpu_ns() - cpu_ns;
    // A crowd of sleepers is read only once, so that says nothing of what the next sweep will cost.
    bool is_crowd = found && found->len > CROWD_BYTES;
    self->sweep_due_ns = MAX(now_ns + POLL_PERIOD_NS - STEER_PERIOD_NS / 2,
                             is_crowd ? 0 : polling_due_ns(now_ns, cpu_ns));
    if (found)
        g_queue_push_tail(&self->sweeps, found);
}

static void write_histogram(struct waits *self, int64_t now_ns)
{
    g_autoptr(GString) bytes = session_iterate(self->session, WAITS_OBJECT, "lock_tallies");
    struct lock_tally tally;
    if (!bytes || bytes->len != sizeof tally)
        return;
    memcpy(&tally, bytes->str, sizeof tally);
    lock_histogram_flush(&self->locks, self->session, &tally, now_ns);
}

static bool listen_to(struct waits *self, const struct listener_options *options)
{
    g_autoptr(GError) failure = NULL;
    if (session_listen(self->session, options, &failure))
        return true;
    writer_add_note(session_writer(self->session), &note_source_left_out, 0, NONE, options->name,
                    NOTE_TEXT("reason", failure->message));
    return false;
}

static bool waits_start(void *data, G_GNUC_UNUSED GError **error)
{
    struct waits *self = data;
    struct listener_options options = {.name = "threads' times",
                                       .hook = {HOOK_PROGRAM, .object = WAITS_OBJECT, "totals"},
                                       .stream = STREAM_SWITCHES,
                                       .cost_ns = TOTALS_COST_NS,
                                       .every_cpu = true,
                                       .hit = on_hit,
                                       .data = self};
    if (!listen_to(self, &options))
        return true;
    sweep(self, 0); // in epoch 0 it only opens the accounts

    pace_init(&self->pace, session_wait_rate(self->session, WAIT_COST_NS), clock_now_ns());
    self->parameters.settings = (struct wait_settings){.overdue_ns = OVERDUE_NS, .epoch = 1};
    adopt_pace(self);
    tune(self);
    options.name = "long waits";
    options.hook.output = "waits";
    options.tier = TIER_LONG_WAITS;
    options.cost_ns = WAIT_COST_NS;
    options.toggled = on_toggle;
    self->is_listening = listen_to(self, &options);
    return true;
}

static void waits_tick(void *data, int64_t now_ns)
{
    struct waits *self = data;
    if (!self->is_listening)
        return;
    steer(self, now_ns);
    if (now_ns >= self->sweep_due_ns)
        sweep(self, now_ns);
    if (!self->rows)
        return;
    catch_up(self, session_horizon_ns(self->session));
    if (now_ns - self->locks.written_ns >= HISTOGRAM_PERIOD_NS)
        write_histogram(self, now_ns);
}

// A process that joins has no accounts until a sweep opens them.
static void waits_process_began(void *data, struct live_process *process)
{
    if (!process->origin && process->row.exec_number == 0)
        ((struct waits *)data)->sweep_due_ns = 0;
}

static void waits_process_ended(void *data, struct live_process *process)
{
    struct waits *self = data;
    if (self->rows)
        wait_rows_process_ended(self->rows, process);
}

static void waits_thread_ended(void *data, struct live_thread *thread)
{
    struct waits *self = data;
    if (!self->rows)
        return;
    catch_up(self, thread->row.end_ns);
    wait_rows_thread_ended(self->rows, thread);
}

static void waits_inspect(void *data, G_GNUC_UNUSED struct live_thread *thread,
                          G_GNUC_UNUSED enum event_kind kind,
                          G_GNUC_UNUSED const struct capture *capture,
                          G_GNUC_UNUSED const struct trace *trace, struct sample *row)
{
    struct waits *self = data;
    if (self->rows)
        wait_rows_inspect(self->rows, row);
}

// What was lost may have told of the brake. The waits that go on are told of anew.
static void waits_lost(void *data, enum stream stream, struct span gap)
{
    static const enum source sources[] = {SOURCE_THREAD_TIMES, SOURCE_KERNEL_LOCKS,
                                          SOURCE_SWITCH_STACKS};
    struct waits *self = data;
    if (stream != STREAM_SWITCHES || !self->rows)
        return;
    catch_up(self, gap.start_ns);
    if (self->parameters.settings.granted_rows != UINT64_MAX)
        wait_cover_lessen(&self->cover, detail_at(self, WAIT_CEILING_NS, false), gap.start_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        writer_put(session_writer(self->session), TABLE_LOSS,
                   &(struct loss){sources[i], gap.start_ns, gap.end_ns});
    self->parameters.settings.epoch++;
}

static void waits_forget(void *data)
{
    struct waits *self = data;
    if (self->rows)
        wait_rows_forget(self->rows);
}

static void waits_stopping(void *data)
{
    struct waits *self = data;
    if (!self->is_listening)
        return;
    self->parameters.settings.overdue_ns = 0;
    tune(self);
    sweep(self, 0);
}

static void waits_stop(void *data, int64_t end_ns)
{
    struct waits *self = data;
    if (self->rows)
        write_histogram(self, end_ns);
}

const struct source_class wait_source = {.name = "long waits",
                                         .needs = WAITS_HOOK,
                                         .open = waits_open,
                                         .start = waits_start,
                                         .process_began = waits_process_began,
                                         .process_ended = waits_process_ended,
                                         .thread_ended = waits_thread_ended,
                                         .inspect = waits_inspect,
                                         .lost = waits_lost,
                                         .tick = waits_tick,
                                         .tick_ns = STEER_PERIOD_NS,
                                         .forget = waits_forget,
                                         .stopping = waits_stopping,
                                         .stop = waits_stop,
                                         .free = waits_free};
