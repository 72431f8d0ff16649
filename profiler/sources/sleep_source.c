// The stack at which each thread leaves its CPU: taken by the kernel at the switch where we may
// have that, and otherwise read while the thread sleeps.
#include "profiler/notes.h"
#include "profiler/sources/sleep_poll.h"
#include "profiler/sources/waits/hooks.h"

// What a register and stack copy adds to a switch, measured on a futex ping-pong.
#define SWITCH_STACK_COST_NS 3000

struct sleeps {
    struct session *session;
    struct sleep_poll *poll;
    struct event event;
    struct coverage coverage;
};

static void *sleeps_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    struct sleeps *sleeps = g_new(struct sleeps, 1);
    *sleeps = (struct sleeps){
        .session = session,
        .poll = sleep_poll_new(session),
        .event = {.kind = EVENT_SWITCH, .name = "context-switches", .unit = "events"},
        .coverage = {.source = SOURCE_SWITCH_STACKS, .evidence = EVIDENCE_EXACT},
    };
    return sleeps;
}

static void on_switch_out(void *self, struct live_thread *thread, const struct hit *hit)
{
    struct sleeps *sleeps = self;
    session_sample(sleeps->session, thread, &sleeps->event, 1, &hit->capture);
}

static void on_toggled(void *self, bool on, int64_t time_ns)
{
    struct sleeps *sleeps = self;
    if (on)
        writer_cover(session_writer(sleeps->session), &sleeps->coverage, time_ns);
    else
        writer_uncover(session_writer(sleeps->session), &sleeps->coverage, time_ns);
    sleep_poll_stand_by(sleeps->poll, on, time_ns);
}

static bool sleeps_start(void *self, GError **error G_GNUC_UNUSED)
{
    struct sleeps *sleeps = self;
    // Preemptions are wanted too, since they show what a runnable straggler or lock holder was at.
    const struct listener_options options = {
        .name = "context-switch stacks",
        .hook = {HOOK_SWITCH_OUT},
        .stream = STREAM_SWITCH_STACKS,
        .tier = TIER_SWITCH_STACKS,
        .cost_ns = SWITCH_STACK_COST_NS,
        .stacks = true,
        .hit = on_switch_out,
        .toggled = on_toggled,
        .data = sleeps,
    };
    struct writer *writer = session_writer(sleeps->session);
    g_autoptr(GError) failure = NULL;
    if (session_listen(sleeps->session, &options, &failure)) {
        sleeps->event.id =
            writer_event(writer, EVENT_SWITCH, sleeps->event.name, sleeps->event.unit);
        return true;
    }
    if (!session_offers(sleeps->session, &options.hook, NULL)) {
        g_clear_error(&failure);
        session_offers(sleeps->session, &(struct hook)WAIT_PLACES_HOOK, &failure);
    }
    bool refused = g_error_matches(failure, STALL_ERROR, STALL_ERROR_PERMISSION);
    writer_add_note(writer, &note_sleeps_polled, 0, NONE, NULL,
                    NOTE_NUMBER("period_ms", (int)(SLEEP_POLL_PERIOD_NS / NS_PER_MS)),
                    NOTE_TEXT("reason", refused
                                            ? "a stack at every switch needs root or CAP_PERFMON"
                                            : failure->message));
    return true;
}

static void sleeps_thread_began(void *self, struct live_thread *thread)
{
    sleep_poll_thread_began(((struct sleeps *)self)->poll, thread);
}

static void sleeps_thread_ended(void *self, struct live_thread *thread)
{
    sleep_poll_thread_ended(((struct sleeps *)self)->poll, thread);
}

static void sleeps_switched(void *self, struct live_thread *thread)
{
    sleep_poll_switched(((struct sleeps *)self)->poll, thread);
}

static void sleeps_inspect(void *self, struct live_thread *thread, enum event_kind kind,
                           const struct capture *capture G_GNUC_UNUSED,
                           const struct trace *trace G_GNUC_UNUSED, struct sample *row)
{
    sleep_poll_inspect(((struct sleeps *)self)->poll, thread, kind, row);
}

static void sleeps_tick(void *self, int64_t now_ns)
{
    sleep_poll_tick(((struct sleeps *)self)->poll, now_ns);
}

static void sleeps_forget(void *self)
{
    sleep_poll_forget(((struct sleeps *)self)->poll);
}

static void sleeps_stop(void *self, int64_t end_ns)
{
    sleep_poll_stop(((struct sleeps *)self)->poll, end_ns);
}

static void sleeps_free(void *self)
{
    sleep_poll_free(((struct sleeps *)self)->poll);
    g_free(self);
}

const struct source_class sleep_source = {
    .unless = WAIT_PLACES_HOOK,
    .open = sleeps_open,
    .start = sleeps_start,
    .thread_began = sleeps_thread_began,
    .thread_ended = sleeps_thread_ended,
    .switched = sleeps_switched,
    .inspect = sleeps_inspect,
    .tick = sleeps_tick,
    .tick_ns = SLEEP_POLL_PERIOD_NS,
    .forget = sleeps_forget,
    .stop = sleeps_stop,
    .free = sleeps_free,
};
