// Requests on the target's accepted sockets. This file steers profiler/bpf/requests.bpf.c and
// arrivals.bpf.c, pays for them, and says what they covered.
#include "profiler/host/host.h"
#include "profiler/notes.h"
#include "profiler/sources/polling.h"
#include "profiler/sources/requests/hooks.h"
#include "profiler/sources/requests/request_rows.h"

#define SWEEP_PERIOD_NS (50 * NS_PER_MS)
#define OVERDUE_NS (50 * NS_PER_MS)
#define HISTOGRAM_PERIOD_NS NS_PER_S

// On the reference machine of prices.c: see struct request_work.
#define ENTRY_COST_NS 135
#define STEP_COST_NS 110
#define MESSAGE_COST_NS NS_PER_US

// A sweep is of now, while replies come later. So it is held until they have caught up.
struct sweep {
    int64_t began_ns;
    GString *messages;
};

struct requests_source {
    struct session *session;
    struct request_parameters parameters;
    struct request_rows *rows;
    bool is_listening;
    GQueue sweeps;
    int64_t sweep_due_ns;
    struct request_work paid_replies, paid_arrivals;

    struct coverage coverage;
    int64_t counted_ns; // until when the histogram is written; 0 until replies are heard
    bool sees_arrivals, missed_arrivals; // now, and at some time since then
};

static void *requests_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct requests_source *self = g_new0(struct requests_source, 1);
    self->session = session;
    self->rows = request_rows_new(session);
    session_offers(session, &(struct hook)ARRIVALS_HOOK, NULL); // loading takes a while
    return self;
}

static void sweep_free(gpointer data)
{
    struct sweep *sweep = data;
    g_string_free(sweep->messages, true);
    g_free(sweep);
}

static void requests_free(void *data)
{
    struct requests_source *self = data;
    request_rows_free(self->rows);
    g_queue_clear_full(&self->sweeps, sweep_free);
    g_free(self);
}

static void tune(struct requests_source *self)
{
    session_tune(self->session, REQUESTS_OBJECT, &self->parameters, sizeof self->parameters);
    session_tune(self->session, ARRIVALS_OBJECT, &self->parameters, sizeof self->parameters);
}

static void catch_up(struct requests_source *self, int64_t time_ns)
{
    for (struct sweep *next; (next = g_queue_peek_head(&self->sweeps)) && next->began_ns <= time_ns;
         sweep_free(g_queue_pop_head(&self->sweeps)))
        request_rows_add_sweep(self->rows, next->messages);
}

static void on_reply(void *data, G_GNUC_UNUSED struct live_thread *thread, const struct hit *hit)
{
    struct requests_source *self = data;
    struct resumption_message message;
    if (hit->raw_bytes < sizeof message.request)
        return;
    memcpy(&message, hit->raw, MIN(hit->raw_bytes, sizeof message));
    catch_up(self, (int64_t)message.request.end_ns);
    if (hit->raw_bytes < sizeof message)
        request_rows_add_reply(self->rows, &message.request);
    else
        request_rows_add_resumption(self->rows, &message);
}

// What an interval covered is known only at its end, and is then taken to hold for the next.
static void count(struct requests_source *self, int64_t now_ns)
{
    struct writer *writer = session_writer(self->session);
    const struct span interval = {self->counted_ns, now_ns};
    const struct coverage held = {.source = SOURCE_REQUESTS,
                                  .evidence =
                                      self->missed_arrivals ? EVIDENCE_SAMPLED : EVIDENCE_EXACT,
                                  .threshold_ns = request_rows_add_histogram(self->rows, interval)};
    if (held.evidence != self->coverage.evidence ||
        held.threshold_ns != self->coverage.threshold_ns) {
        writer_uncover(writer, &self->coverage, interval.start_ns);
        self->coverage = held;
        writer_cover(writer, &self->coverage, interval.start_ns);
    }
    self->counted_ns = now_ns;
    self->missed_arrivals = !self->sees_arrivals;
}

static void on_replies_toggled(void *data, bool on, int64_t time_ns)
{
    struct requests_source *self = data;
    struct writer *writer = session_writer(self->session);
    if (on) {
        self->counted_ns = MAX(time_ns, writer_header(writer)->start_ns);
        self->missed_arrivals = !self->sees_arrivals;
        self->coverage = (struct coverage){.source = SOURCE_REQUESTS, .threshold_ns = SLOW_NS};
        writer_cover(writer, &self->coverage, self->counted_ns);
        return;
    }
    catch_up(self, time_ns);
    request_rows_finish(self->rows);
    writer_uncover(writer, &self->coverage, time_ns);
}

static void on_arrivals_toggled(void *data, bool on, G_GNUC_UNUSED int64_t time_ns)
{
    struct requests_source *self = data;
    self->sees_arrivals = on;
    if (on || !self->is_listening)
        return;
    self->missed_arrivals = true;
    self->parameters.burst++;
    tune(self);
}

// Returns the CPU time that it took.
static int64_t sweep(struct requests_source *self)
{
    int64_t cpu_ns = polling_cpu_ns(), began_ns = clock_now_ns();
    GString *messages = session_iterate(self->session, REQUESTS_OBJECT, "sweep_sockets");
    if (messages)
        g_queue_push_tail(&self->sweeps,
                          g_memdup2(&(struct sweep){began_ns, messages}, sizeof(struct sweep)));
    return polling_cpu_ns() - cpu_ns;
}

static void pay(struct requests_source *self, const char *map, enum tier tier,
                struct request_work *paid)
{
    g_autoptr(GString) copies = session_iterate(self->session, REQUESTS_OBJECT, map);
    if (!copies)
        return;
    struct request_work sum = {0}, copy;
    for (size_t at = 0; at + sizeof copy <= copies->len; at += sizeof copy) {
        memcpy(&copy, copies->str + at, sizeof copy);
        sum.entries += copy.entries;
        sum.steps += copy.steps;
    }
    session_charge_hooks(self->session, tier,
                         (int64_t)(sum.entries - paid->entries) * ENTRY_COST_NS,
                         (int64_t)(sum.steps - paid->steps) * STEP_COST_NS);
    *paid = sum;
}

static bool requests_start(void *data, G_GNUC_UNUSED GError **error)
{
    struct requests_source *self = data;
    const struct listener_options replies = {.name = "requests",
                                             .hook = REPLIES_HOOK,
                                             .stream = STREAM_SWITCHES,
                                             .cost_ns = MESSAGE_COST_NS,
                                             .every_cpu = true,
                                             .hit = on_reply,
                                             .toggled = on_replies_toggled,
                                             .data = self};
    struct listener_options arrivals = replies;
    arrivals.name = "the arrivals of requests";
    arrivals.hook = (struct hook)ARRIVALS_HOOK;
    arrivals.tier = TIER_IN_BURSTS;
    arrivals.toggled = on_arrivals_toggled;

    self->parameters = (struct request_parameters){.began_ns = (uint64_t)clock_now_ns(),
                                                   .tick_ns = (uint64_t)clock_tick_ns(),
                                                   .overdue_ns = OVERDUE_NS,
                                                   .recorder_pid = (uint64_t)host_pid()};
    tune(self);
    g_autoptr(GError) failure = NULL;
    struct listener *first = session_listen(self->session, &arrivals, &failure);
    self->is_listening = first && session_listen(self->session, &replies, &failure);
    if (self->is_listening) {
        request_rows_begin(self->rows);
        sweep(self); // it marks the listeners
        return true;
    }
    listener_close(first);
    writer_add_note(session_writer(self->session), &note_source_left_out, 0, NONE, replies.name,
                    NOTE_TEXT("reason", failure->message));
    return true;
}

static void requests_tick(void *data, int64_t now_ns)
{
    struct requests_source *self = data;
    if (!self->is_listening)
        return;
    pay(self, "reply_work", TIER_KEPT, &self->paid_replies);
    pay(self, "arrival_work", TIER_IN_BURSTS, &self->paid_arrivals);
    if (now_ns >= self->sweep_due_ns)
        self->sweep_due_ns = polling_due_ns(now_ns, sweep(self));
    catch_up(self, session_horizon_ns(self->session));
    if (self->counted_ns && now_ns - self->counted_ns >= HISTOGRAM_PERIOD_NS)
        count(self, now_ns);
}

static void requests_lost(void *data, enum stream stream, struct span gap)
{
    struct requests_source *self = data;
    if (stream == STREAM_SWITCHES && self->counted_ns)
        writer_put(session_writer(self->session), TABLE_LOSS,
                   &(struct loss){SOURCE_REQUESTS, gap.start_ns, gap.end_ns});
}

static void requests_stopping(void *data)
{
    struct requests_source *self = data;
    if (!self->is_listening)
        return;
    self->is_listening = false;
    if (self->counted_ns)
        count(self, clock_now_ns());
    sweep(self);
}

const struct source_class request_source = {.needs = REPLIES_HOOK,
                                            .open = requests_open,
                                            .start = requests_start,
                                            .lost = requests_lost,
                                            .tick = requests_tick,
                                            .tick_ns = SWEEP_PERIOD_NS,
                                            .stopping = requests_stopping,
                                            .free = requests_free};
