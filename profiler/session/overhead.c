#include "profiler/session/overhead.h"

#include "profiler/notes.h"
#include "profiler/session/listeners.h"
#include "profiler/session/session.h"
#include "profiler/session/state.h"
#include "profiler/session/tasks.h"

#include <math.h>

#define OVERRUN_FACTOR 2

// For each two busy CPUs, a budget of 2% also allows us 2.5% of one, and the file 45 kB a second
// once it has 1 MB.
#define OWN_CPUS_PER_BUDGET 1.25
#define BYTES_PER_S_PER_BUDGET (45e3 / 0.02)
#define FREE_BYTES 1e6
// Our own time for a row with a stack: to copy it, unwind it and store it.
#define OWN_STACK_NS 15000
// What rows take in the file.
#define ROW_BYTES 35
#define SWITCH_ROW_BYTES 17
#define WAIT_ROW_BYTES 55 // and it brings a sample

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

// A cost slows the target by its share of this many CPUs. One that leaves part of a CPU unused is
// delayed by no more than the cost itself.
static double cpus_in_use(const struct session *session)
{
    const struct machine_load *load = &session->overhead.load;
    return load->cpus > 0 ? fmax(1, load->target_cpus) : target_processors(session);
}

// By the second.
static double allowance(const struct session *session, enum currency currency)
{
    double budget = session->options->budget, pairs = fmax(1, cpus_in_use(session) / 2);
    if (budget == 0 || (currency == CURRENCY_BYTES && session->overhead.bytes < FREE_BYTES))
        return INFINITY;
    return currency == CURRENCY_TIME    ? budget * cpus_in_use(session) * NS_PER_S
           : currency == CURRENCY_BYTES ? budget * pairs * BYTES_PER_S_PER_BUDGET
                                        : budget * pairs * OWN_CPUS_PER_BUDGET * NS_PER_S;
}

int64_t session_period_ns(const struct session *session)
{
    return budget_period_ns(NS_PER_S / session->options->rate_hz,
                            session->overhead.budget.plan.divisor[TIER_SAMPLE_RATE]);
}

double session_wait_rate(const struct session *session, int64_t row_cost_ns)
{
    const struct overhead *overhead = &session->overhead;
    const double prices[CURRENCY_COUNT] = {prices_scale(&overhead->timer) * (double)row_cost_ns,
                                           WAIT_ROW_BYTES + ROW_BYTES, OWN_STACK_NS};
    double rate = INFINITY;
    for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++)
        rate = fmin(rate, budget_wait_share(&overhead->budget, currency) *
                              allowance(session, currency) / prices[currency]);
    return rate;
}

void session_recall(struct session *session, enum tier tier)
{
    if (budget_recall(&session->overhead.budget, tier))
        listeners_follow_plan(session->listeners);
}

void session_charge(struct session *session, int64_t cost_ns)
{
    session->overhead.activity.hits_ns[TIER_KEPT] += cost_ns;
}

void session_charge_hooks(struct session *session, enum tier tier, int64_t any_ns,
                          int64_t target_ns)
{
    session->overhead.activity.entries_ns[tier] += any_ns;
    session->overhead.activity.hits_ns[tier] += target_ns;
}

void session_charge_slices(struct session *session, const struct live_thread *thread, int64_t count)
{
    // A thread that was there at the attach has events of its own, as all have after a new rate.
    struct overhead *overhead = &session->overhead;
    if (thread->first_state == STATE_UNKNOWN || overhead->changed_rate)
        overhead->activity.slices += count;
    else
        overhead->activity.inherited_slices += count;
}

void session_set_load(struct session *session, const struct machine_load *load)
{
    session->overhead.load = *load;
}

void overhead_begin(struct session *session, int64_t start_ns)
{
    budget_init(&session->overhead.budget, start_ns);
    session->overhead.booked_ns = start_ns;
}

// Enters what the rows that were put since the last call take of the file, and took of our time.
static void weigh_rows(struct session *session, int64_t clock_samples, double length_ns,
                       double costs[TIER_COUNT][CURRENCY_COUNT])
{
    struct overhead *overhead = &session->overhead;
    double added[TABLE_COUNT] = {0}, bytes = 0;
    for (enum table_id table = TABLE_RECORDING; table < TABLE_COUNT; table++) {
        int64_t total = writer_row_count(session->writer, table);
        added[table] = (double)(total - overhead->rows[table]);
        overhead->rows[table] = total;
        bytes += added[table] * (table == TABLE_SWITCH      ? SWITCH_ROW_BYTES
                                 : table == TABLE_LONG_WAIT ? WAIT_ROW_BYTES
                                                            : ROW_BYTES);
    }
    overhead->bytes += bytes;

    double *samples = costs[TIER_SAMPLE_RATE], *waits = costs[TIER_LONG_WAITS];
    double other_samples = fmax(0, added[TABLE_SAMPLE] - (double)clock_samples);
    samples[CURRENCY_BYTES] = (double)clock_samples * ROW_BYTES;
    samples[CURRENCY_OWN_TIME] = (double)clock_samples * OWN_STACK_NS;
    waits[CURRENCY_BYTES] = added[TABLE_LONG_WAIT] * WAIT_ROW_BYTES +
                            (added[TABLE_LOCK_WAIT] + other_samples) * ROW_BYTES;
    waits[CURRENCY_OWN_TIME] = fmax(added[TABLE_LONG_WAIT], other_samples) * OWN_STACK_NS;
    // Our time is known only as a rate, so this may be negative for a moment.
    costs[TIER_KEPT][CURRENCY_OWN_TIME] =
        overhead->load.cpus > 0 ? overhead->load.own_cpus * length_ns - samples[CURRENCY_OWN_TIME] -
                                      waits[CURRENCY_OWN_TIME]
                                : 0;
    costs[TIER_KEPT][CURRENCY_BYTES] = bytes - samples[CURRENCY_BYTES] - waits[CURRENCY_BYTES];
}

// Adds what was spent since the last call to the recording's cost, and returns it as a bill.
static struct bill book(struct session *session)
{
    struct overhead *overhead = &session->overhead;
    const struct activity activity = overhead->activity;
    double length_ns = (double)MAX(0, session->horizon_ns - overhead->booked_ns);
    overhead->activity = (struct activity){0};
    overhead->booked_ns = session->horizon_ns;

    const struct pricing pricing = {.timer = overhead->timer,
                                    .load = overhead->load,
                                    .is_per_cpu = g_str_equal(session->feed->engine, "bpf"),
                                    .hooks = listeners_count_on(session->listeners),
                                    .has_switches = budget_allows(&overhead->budget, TIER_SWITCHES),
                                    .rate_is_fixed = session->options->rate_is_fixed,
                                    .period_ns = session_period_ns(session)};
    const struct costs costs = prices_apply(&pricing, &activity);
    double amounts[TIER_COUNT][CURRENCY_COUNT] = {0};
    weigh_rows(session, activity.clock_samples, length_ns, amounts);

    // The samples show a rise in the target's load before the next poll does.
    double cpus = fmax(cpus_in_use(session), (double)(activity.clock_samples * pricing.period_ns) /
                                                 (length_ns + 2.0 * pricing.period_ns));
    double total_ns = 0;
    struct bill bill = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        double cost_ns = costs.target_ns[tier] +
                         (costs.each_cpu_ns[tier] + costs.slowdown[tier] * length_ns) * cpus;
        total_ns += cost_ns;
        amounts[tier][CURRENCY_TIME] = cost_ns * cpus_in_use(session) / cpus;
        // A rate that the user chose is their own expense: a high one would shed all else.
        if (tier == TIER_SAMPLE_RATE && session->options->rate_is_fixed)
            continue;
        for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++)
            bill.ns[tier][currency] =
                amounts[tier][currency] / allowance(session, currency) * NS_PER_S;
    }
    writer_header(session->writer)->cost_ns += llround(total_ns);
    writer_header(session->writer)->cost_base_ns += llround(length_ns * cpus);
    return bill;
}

void overhead_close(struct session *session)
{
    book(session);
}

static void note_shedding(struct session *session)
{
    static const char *const consequences[TIER_COUNT] = {
        [TIER_FREQUENT_PROBES] = "frequent probes were shed for a time, and samples stand in",
        [TIER_RELEASE_PROBES] =
            "the probes that show who holds a runtime's locks were shed for a time",
        [TIER_MISS_SAMPLES] = "samples of cache misses were shed for a time, and which code made "
                              "those misses is unknown",
        [TIER_SWITCH_STACKS] = "stacks at context switches were shed for a time, and only long "
                               "sleeps have a stack",
        [TIER_SWITCHES] = "context-switch records were shed for a time, and what waiting threads "
                          "did then is unknown",
        [TIER_SAMPLE_RATE] = "the sample rate was lowered for a time",
        [TIER_PAUSE_PROBES] = "pause probes were shed for a time, and pauses then are unknown",
    };
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        int divisor = session->overhead.budget.plan.divisor[tier];
        if ((divisor == 0 || divisor > HARMLESS_SLOWDOWN) && consequences[tier] &&
            listeners_have_tier(session->listeners, tier))
            writer_add_note(session->writer, &note_budget_shed, 0, session->horizon_ns, NULL,
                            NOTE_NUMBER("budget_percent", session->options->budget * 100),
                            NOTE_TEXT("consequence", consequences[tier]));
    }
}

// It also looks at the whole recording, so that a burst is forgiven.
static void note_overrun(struct session *session)
{
    struct overhead *overhead = &session->overhead;
    if (overhead->told_of_overrun ||
        budget_fixed_share(&overhead->budget, CURRENCY_TIME) <= OVERRUN_FACTOR)
        return;
    const struct header *header = writer_header(session->writer);
    double allowed_ns = session->options->budget * cpus_in_use(session) *
                        (double)(session->horizon_ns - header->start_ns + NS_PER_S);
    overhead->told_of_overrun = (double)header->cost_ns > OVERRUN_FACTOR * allowed_ns;
    if (overhead->told_of_overrun)
        writer_add_note(session->writer, &note_budget_overrun, 0, session->horizon_ns, NULL,
                        NOTE_NUMBER("budget_percent", session->options->budget * 100));
}

void overhead_update(struct session *session)
{
    struct overhead *overhead = &session->overhead;
    if (session->horizon_ns <= overhead->booked_ns)
        return;
    const struct bill bill = book(session);
    if (budget_update(&overhead->budget, &bill, session->horizon_ns)) {
        overhead->changed_rate |= overhead->budget.plan.divisor[TIER_SAMPLE_RATE] > 1;
        listeners_follow_plan(session->listeners);
        note_shedding(session);
    }
    note_overrun(session);
}
