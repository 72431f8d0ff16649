#include "profiler/spending.h"

#include "profiler/listeners.h"
#include "profiler/session_state.h"

static int target_processors(const struct session *session)
{
    const GPtrArray *processes = session_processes(session);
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
            writer_note(
                session->writer, NOTE_WARNING, 0, session->horizon_ns,
                "To keep to the budget of %g%%, %s; a larger --budget, or 'off', avoids that.",
                session->options->budget * 100, consequences[tier]);
    if (session->options->pid && session->budget.plan.shed[TIER_SWITCHES])
        writer_note(session->writer, NOTE_WARNING, 0, session->horizon_ns,
                    "The target switches threads very often, and after an attach the sampling "
                    "clock adds to each switch a cost that the budget does not count; a lower "
                    "rate, such as -F 99, lessens it.");
}

void spending_close(struct session *session)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        writer_header(session->writer)->cost_ns += session->cost_ns[tier];
    memset(session->cost_ns, 0, sizeof session->cost_ns);
}

void spending_update(struct session *session)
{
    int64_t cost_ns[TIER_COUNT];
    memcpy(cost_ns, session->cost_ns, sizeof cost_ns);
    spending_close(session);
    // A rate that the user chose is their own expense. Counted here, a high one would shed all
    // else.
    if (session->options->rate_is_fixed)
        cost_ns[TIER_SAMPLE_RATE] = 0;

    double allowance = session->options->budget * target_processors(session);
    if (allowance > 0 && budget_update(&session->budget, cost_ns, allowance, session->horizon_ns)) {
        listeners_follow_plan(session->listeners);
        note_shedding(session);
    }
}
