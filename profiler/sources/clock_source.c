// Clock samples: where each thread is, for each period of its CPU time.
#include "profiler/notes.h"
#include "profiler/session/session.h"

// The kernel's call chain and the copy of the stack. The timer's interrupt is priced apart.
#define SAMPLE_COST_NS (10 * NS_PER_US)

struct clock_source {
    struct session *session;
    struct event event;
    bool in_kernel;
    struct coverage samples, kernel_samples;
};

static void *clock_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct clock_source *self = g_new0(struct clock_source, 1);
    self->session = session;
    self->event = (struct event){
        writer_event(session_writer(session), EVENT_CLOCK, "cpu-clock", "ns"), EVENT_CLOCK};
    self->samples = (struct coverage){.source = SOURCE_SAMPLES, .evidence = EVIDENCE_SAMPLED};
    self->kernel_samples =
        (struct coverage){.source = SOURCE_KERNEL_SAMPLES, .evidence = EVIDENCE_SAMPLED};
    return self;
}

static void on_hit(void *data, struct live_thread *thread, const struct hit *hit)
{
    struct clock_source *self = data;
    session_sample(self->session, thread, &self->event, (int64_t)hit->period, &hit->capture);
}

static void on_toggle(void *data, bool on, int64_t time_ns)
{
    struct clock_source *self = data;
    struct writer *writer = session_writer(self->session);
    if (!on) {
        writer_uncover(writer, &self->samples, time_ns);
        writer_uncover(writer, &self->kernel_samples, time_ns);
        return;
    }
    self->samples.period_ns = self->kernel_samples.period_ns = session_period_ns(self->session);
    writer_cover(writer, &self->samples, time_ns);
    if (self->in_kernel)
        writer_cover(writer, &self->kernel_samples, time_ns);
}

static bool clock_start(void *data, GError **error)
{
    struct clock_source *self = data;
    struct listener_options options = {.name = "clock samples",
                                       .hook = {HOOK_CPU_CLOCK}, // the session gives the period
                                       .stream = STREAM_SAMPLES,
                                       .tier = TIER_SAMPLE_RATE,
                                       .cost_ns = SAMPLE_COST_NS,
                                       .stacks = true,
                                       .hit = on_hit,
                                       .toggled = on_toggle,
                                       .data = self};
    self->in_kernel = session_listen(self->session, &options, NULL) != NULL;
    if (self->in_kernel)
        return true;

    options.hook.user_only = true;
    if (!session_listen(self->session, &options, error))
        return false;
    writer_add_note(session_writer(self->session), &note_kernel_not_sampled, 0, NONE, NULL);
    return true;
}

const struct source_class clock_source = {.open = clock_open, .start = clock_start, .free = g_free};
