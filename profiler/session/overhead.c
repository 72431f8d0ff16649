#include "profiler/session/overhead.h"

#include "profiler/notes.h"
#include "profiler/session/listeners.h"
#include "profiler/session/state.h"
#include "profiler/session/tasks.h"

// Moving a thread's events onto a CPU and off it, apart from the timer. Nothing can shed this.
#define SLICE_COST_NS (2 * NS_PER_US)
#define OVERRUN_FACTOR 2

static int target_processors(const struct session *session)
{
    const GPtrArray *processes = tasks_processes(session->tasks);
    int cpus = 1, used = 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct live_process *process = processes->pdata[i];
        cpus = MAX(cpus, process->cpus);
        used += process->runtime_processors ? process->runtime_processors : process->cpus;
    }
    return CLAMP(used, 1, cpus);
}

static void note_shedding(struct session *session)
{
    static const char *const consequences[TIER_COUNT] = {
        [TIER_FREQUENT_PROBES] = "frequent probes were shed for a time, and samples stand in",
        [TIER_SWITCH_STACKS] = "stacks at context switches were shed for a time, and only long "
                               "sleeps have a stack",
        [TIER_SWITCHES] = "context-switch records were shed for a time, and what waiting threads "
                          "did then is unknown",
        [TIER_SAMPLE_RATE] = "the sample rate was lowered for a time",
        [TIER_PAUSE_PROBES] = "pause probes were shed for a time, and pauses then are unknown",
    };
    for (int tier = TIER_FREQUENT_PROBES; tier < TIER_COUNT; tier++)
        if (session->budget.plan.shed[tier] && listeners_have_tier(session->listeners, tier))
            writer_add_note(session->writer, &note_budget_shed, 0, session->horizon_ns, NULL,
                            NOTE_NUMBER("budget_percent", session->options->budget * 100),
                            NOTE_TEXT("consequence", consequences[tier]));
}

// What was spent since the last call.
struct bill {
    int64_t cost_ns[TIER_COUNT];
    int64_t slices;
    int64_t timer_ns; // what the clock's timer added to them
};

static struct bill book(struct session *session)
{
    int64_t period_ns = NS_PER_S / session->options->rate_hz * session->budget.plan.slowdown;
    struct bill bill = {.slices = session->slices,
                        .timer_ns = session->slices *
                                    timer_price_per_slice_ns(session->timer_price, period_ns)};
    memcpy(bill.cost_ns, session->cost_ns, sizeof bill.cost_ns);

    int64_t *total_ns = &writer_header(session->writer)->cost_ns;
    *total_ns += bill.timer_ns + session->slices * SLICE_COST_NS;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        *total_ns += bill.cost_ns[tier];
    memset(session->cost_ns, 0, sizeof session->cost_ns);
    session->slices = 0;
    return bill;
}

void overhead_close(struct session *session)
{
    book(session);
}

// For when all that can go has gone. It looks at the whole recording, so that a burst is forgiven.
static void note_overrun(struct session *session, double allowance)
{
    const struct header *header = writer_header(session->writer);
    double allowed_ns = allowance * (double)(session->horizon_ns - header->start_ns + NS_PER_S);
    if (session->told_of_overrun || (double)header->cost_ns <= OVERRUN_FACTOR * allowed_ns)
        return;
    session->told_of_overrun = true;
    writer_add_note(session->writer, &note_budget_overrun, 0, session->horizon_ns, NULL,
                    NOTE_NUMBER("budget_percent", session->options->budget * 100));
}

void overhead_update(struct session *session)
{
    struct bill bill = book(session);
    // Only a lower rate lessens the timer's cost. It is not worth the timeline of a program that
    // switches now and then, so it counts once switch records have gone for their own cost.
    if (session->budget.plan.shed[TIER_SWITCHES])
        bill.cost_ns[TIER_SAMPLE_RATE] += bill.timer_ns;
    // A rate that the user chose is their own expense: a high one would shed all else.
    if (session->options->rate_is_fixed)
        bill.cost_ns[TIER_SAMPLE_RATE] = 0;

    double allowance = session->options->budget * target_processors(session);
    if (allowance == 0)
        return;
    if (budget_update(&session->budget, bill.cost_ns, allowance, session->horizon_ns)) {
        listeners_follow_plan(session->listeners);
        note_shedding(session);
    }
    if (bill.slices > 0 && session->budget.plan.shed[TIER_SWITCHES])
        note_overrun(session, allowance);
}
