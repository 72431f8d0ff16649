// Long waits and each thread's totals, from the accounts that profiler/bpf/waits.bpf.c keeps. This
// file merges what those programs send with what a sweep finds.
//
// A long sleep has its stack, its system call, its futex word or descriptor, and what ended it. A
// waker in the target has its stack too, at a limited rate. A long wait for a CPU has the task that
// had that CPU longest meanwhile. Shorter sleeps have stacks that are sampled in proportion to the
// time asleep. A stack is copied as its thread comes back from the wait. The sweep finds the
// threads that were asleep at the attach, and waits that go on, so a hang is in the file before it
// ends. If the kernel has no hook for a thread's return, stacks are polled; if it has none for its
// locks, their waits show only as sleeps.
#include "profiler/notes.h"
#include "profiler/sources/polling.h"
#include "profiler/sources/waits/hooks.h"
#include "profiler/sources/waits/lock_histogram.h"
#include "profiler/sources/waits/steering.h"
#include "profiler/sources/waits/wait_rows.h"

#define TOTALS_COST_NS NS_PER_US
#define HISTOGRAM_PERIOD_NS NS_PER_S
#define CROWD_BYTES (1 << 20)
#define HASTE 10 // how much sooner than its cost allows a sweep may come for a new process

struct waits {
    struct session *session;
    struct steering *steering;
    struct wait_rows *rows; // NULL until we listen
    struct lock_histogram locks;
    bool is_listening;

    // A sweep tells of the present, so it is held until the other messages have caught up.
    GQueue sweeps;      // GString, oldest first
    size_t swept_bytes; // of the first
    int64_t swept_ns, sweep_due_ns;
    bool has_newcomer;
};

static void *waits_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    const struct waits self = {session, steering_new(session)};
    return g_memdup2(&self, sizeof self);
}

static void waits_free(void *data)
{
    struct waits *self = data;
    wait_rows_free(self->rows);
    steering_free(self->steering);
    while (self->sweeps.length)
        g_string_free(g_queue_pop_head(&self->sweeps), true);
    g_free(self);
}

static void take_message(struct waits *self, const struct message *head, const uint8_t *bytes)
{
    struct live_thread *thread = session_thread(self->session, (pid_t)head->ids.tid);
    if (head->type == MESSAGE_TOTALS || head->type == MESSAGE_GAP) {
        struct totals_message totals;
        if (!thread || head->bytes != sizeof totals)
            return;
        memcpy(&totals, bytes, sizeof totals);
        if (totals.is_routine)
            steering_count_bucket(self->steering);
        wait_rows_add_totals(self->rows, thread, &totals);
        return;
    }
    struct wait_report report;
    if (!report_read(&report, bytes, head->bytes))
        return;
    if (report.message.threshold_ns)
        steering_note_brake(self->steering, report.message.threshold_ns, (int64_t)head->time_ns);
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
    steering_advance(self->steering, time_ns);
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
    } else {
        catch_up(self, time_ns);
    }
    steering_cover(self->steering, on, time_ns);
}

static void sweep(struct waits *self, int64_t now_ns)
{
    int64_t cpu_ns = polling_cpu_ns();
    GString *found = session_iterate(self->session, WAITS_OBJECT, "sweep");
    cpu_ns = polling_cpu_ns() - cpu_ns;
    // A crowd of sleepers is read only once, so that says nothing of what the next sweep will cost.
    bool is_crowd = found && found->len > CROWD_BYTES;
    self->sweep_due_ns = MAX(now_ns + POLL_PERIOD_NS - STEERING_PERIOD_NS / 2,
                             is_crowd ? 0 : polling_due_ns(now_ns, cpu_ns));
    self->swept_ns = now_ns;
    self->has_newcomer = false;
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
    sweep(self, 0); // to open the accounts
    steering_start(self->steering);
    options.name = "long waits";
    options.hook.output = "waits";
    options.tier = TIER_LONG_WAITS;
    options.cost_ns = WAIT_COST_NS;
    options.toggled = on_toggle;
    self->is_listening = listen_to(self, &options);
    steering_update(self->steering, clock_now_ns());
    return true;
}

static void waits_tick(void *data, int64_t now_ns)
{
    struct waits *self = data;
    if (!self->is_listening)
        return;
    steering_update(self->steering, now_ns);
    if (now_ns - self->swept_ns >=
        (self->sweep_due_ns - self->swept_ns) / (self->has_newcomer ? HASTE : 1))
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
        ((struct waits *)data)->has_newcomer = true;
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

static void waits_lost(void *data, enum stream stream, struct span gap)
{
    static const enum source sources[] = {SOURCE_THREAD_TIMES, SOURCE_KERNEL_LOCKS,
                                          SOURCE_SWITCH_STACKS};
    struct waits *self = data;
    if (stream != STREAM_SWITCHES || !self->rows)
        return;
    catch_up(self, gap.start_ns);
    steering_note_loss(self->steering, gap.start_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        writer_put(session_writer(self->session), TABLE_LOSS,
                   &(struct loss){sources[i], gap.start_ns, gap.end_ns});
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
    steering_finish(self->steering);
    sweep(self, 0);
}

static void waits_stop(void *data, int64_t end_ns)
{
    struct waits *self = data;
    if (self->rows)
        write_histogram(self, end_ns);
}

const struct source_class wait_source = {.needs = WAITS_HOOK,
                                         .open = waits_open,
                                         .start = waits_start,
                                         .process_began = waits_process_began,
                                         .process_ended = waits_process_ended,
                                         .thread_ended = waits_thread_ended,
                                         .inspect = waits_inspect,
                                         .lost = waits_lost,
                                         .tick = waits_tick,
                                         .tick_ns = STEERING_PERIOD_NS,
                                         .forget = waits_forget,
                                         .stopping = waits_stopping,
                                         .stop = waits_stop,
                                         .free = waits_free};
