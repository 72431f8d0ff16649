#include "tools/export/weights.h"

#include "analyzers/pauses/pauses.h"
#include "analyzers/profile.h"
#include "analyzers/sleeps.h"

const char *const weights_kind_names[] = {"cpu", "asleep", "pauses", NULL};

// Each of these gives NULL where such time is unknown.
static GArray *cpu_shares(struct analysis *analysis)
{
    const struct tally *stacks = cpu_profile_of(analysis)->stacks;
    return tally_total(stacks) > 0 || analysis_has(analysis, SOURCE_SAMPLES) ? tally_shares(stacks)
                                                                             : NULL;
}

static GArray *sleep_shares(struct analysis *analysis)
{
    g_autoptr(Tally) stacks = sleeps_by_stack(analysis);
    return stacks ? tally_shares(stacks) : NULL;
}

static GArray *pause_shares(struct analysis *analysis)
{
    if (!timeline_knows_pauses(timeline_of(analysis)))
        return NULL;
    g_autoptr(Tally) charges = attribution_charges(analysis, SPAN_ALL);
    return tally_shares(charges);
}

struct weights *weights_new(struct analysis *analysis, enum weights_kind kind, GError **error)
{
    static const struct {
        GArray *(*shares)(struct analysis *analysis);
        const char *lack;
    } sources[] = {
        [WEIGHTS_CPU] = {cpu_shares,
                         "it has no samples; for its pauses, use --as csv or --as trace"},
        [WEIGHTS_ASLEEP] = {sleep_shares,
                            "it has no record of sleeps; 'stallscope record' makes one"},
        [WEIGHTS_PAUSES] = {pause_shares,
                            "it has no source of pauses; 'stallscope analyze' says why not"},
    };
    GArray *shares = sources[kind].shares(analysis);
    if (!shares) {
        g_set_error_literal(error, STALL_ERROR, STALL_ERROR_INPUT, sources[kind].lack);
        return NULL;
    }
    struct weights *weights = g_new(struct weights, 1);
    *weights =
        (struct weights){kind, kind != WEIGHTS_CPU || cpu_profile_of(analysis)->in_ns, shares};
    return weights;
}

void weights_free(struct weights *weights)
{
    if (!weights)
        return;
    g_array_unref(weights->shares);
    g_free(weights);
}
