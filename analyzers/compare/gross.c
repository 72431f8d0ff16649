// A change is gross if the figure is SPEED_RATIO times as great in every run of one side as in
// every run of the other, after discounting what the scheduler and the hypervisor took; if it is
// large in its own unit; and, except for spikes, if a t test on the blocks agrees, so that it is
// not the work of a few. Curves, the lengths of spikes and of waits for locks, and the functions
// behind stalls are marked only beside such a change in the time that they are made of.
#include "analyzers/compare/gross.h"

#include "analyzers/thresholds.h"

#include <math.h>

// A wait that is shorter than this can be one interrupt, or a CPU that is slow to wake.
#define INTERRUPTION_NS NS_PER_MS
// A JIT inlines differently in each run, which moves time between functions. So with no other
// change to explain it, a function must gain or lose this share of all functions' time.
#define SYMBOL_SHARE (1.0 / 3)

// A run of the side that has the greater cost, and one of the other side.
struct pair {
    enum side high_side;
    size_t high, low;
};

// How much more the low run had than the high one. 0 if that is unknown, or `contrast` is NULL.
static double excess(const struct contrast *contrast, struct pair pair)
{
    if (!contrast)
        return 0;
    double more = contrast_cost(contrast, !pair.high_side, pair.low) -
                  contrast_cost(contrast, pair.high_side, pair.high);
    return isnan(more) ? 0 : more;
}

static double kind_excess(const struct contrasts *all, enum kind kind, struct pair pair)
{
    return excess(contrasts_kind(all, kind), pair);
}

// The high run's figure, less all that the scheduler and the hypervisor may have made of it. They
// lengthen whatever they interrupt in that run. And the time that they took from the low run might
// all have gone to this, for threads without a CPU do not fault, collect or meet at locks.
static double surely_own(const struct contrasts *all, const struct contrast *contrast,
                         struct pair pair)
{
    const struct figure *figure = &contrast->sides[pair.high_side].runs[pair.high];
    double stolen = excess(&all->steal, pair), queued = kind_excess(all, KIND_RUNQUEUE, pair);
    // A function's time is a count of samples, which is rough if they are few.
    if (contrast->group == GROUP_SYMBOLS)
        return spread_mean(figure->blocks) - fabs(queued) - fabs(stolen) -
               difference_noise(contrast->sides[!pair.high_side].runs[pair.low].blocks,
                                figure->blocks);
    double unstarved = spread_mean(figure->unstarved);
    if (contrast->group == GROUP_QUANTILES) // one wait may have borne all of its block's steal
        return unstarved - (contrast->is_tail ? fmax(-stolen, 0) * all->block_ns : 0);
    // An unfair lock deals out the same waiting in short pieces or in long ones, by chance.
    const struct contrast *lock = contrasts_kind(all, KIND_LOCK);
    if (lock)
        unstarved -= fmin(figure->raced, contrast_cost(lock, !pair.high_side, pair.low));
    // Threads that no longer queue for a lock may queue for a CPU instead.
    double instead = contrast->kinds == KIND_BIT(KIND_RUNQUEUE)
                         ? kind_excess(all, KIND_LOCK, pair) + kind_excess(all, KIND_SPIN, pair)
                         : queued;
    return unstarved - fmax(instead, 0) - fabs(stolen);
}

// The least gross difference in a figure's own unit. Kinds of time blur into their neighbours, as
// the spinning before a sleep on a lock does, so one must be a share that `analyze` would report.
static double least_amount(const struct contrast *contrast)
{
    return fmax(contrast->least, STALL_FINDING_SHARE * contrast->total);
}

// Whether it stands by itself.
static bool is_beyond_noise(const struct contrasts *all, const struct contrast *contrast,
                            struct pair pair)
{
    if (contrast->is_detail)
        return false;
    double amount = contrast->group == GROUP_QUANTILES ? INTERRUPTION_NS
                    : contrast->group == GROUP_SYMBOLS ? SYMBOL_SHARE * contrast->total
                                                       : 0;
    return tolerance_exceeded((struct tolerance){fmax(amount, least_amount(contrast)), SPEED_RATIO},
                              contrast_cost(contrast, !pair.high_side, pair.low),
                              surely_own(all, contrast, pair));
}

// What it takes to be shown beside a change that stands by itself. A curve cannot fall below 0, so
// its cost does not grow in step with the stalls.
static bool is_marked(G_GNUC_UNUSED const struct contrasts *all, const struct contrast *contrast,
                      struct pair pair)
{
    double ratio = contrast->group == GROUP_CURVES ? 1 : SPEED_RATIO;
    return tolerance_exceeded((struct tolerance){least_amount(contrast), ratio},
                              contrast_cost(contrast, !pair.high_side, pair.low),
                              contrast_cost(contrast, pair.high_side, pair.high));
}

static bool holds_throughout(const struct contrasts *all, const struct contrast *contrast,
                             bool (*holds)(const struct contrasts *, const struct contrast *,
                                           struct pair))
{
    struct spread before = figure_set_blocks(contrast->sides[SIDE_BEFORE]);
    struct spread after = figure_set_blocks(contrast->sides[SIDE_AFTER]);
    if (contrast->unlike ||
        (!contrast->is_of_spikes &&
         !(fabs(spread_mean(after) - spread_mean(before)) > difference_noise(before, after))))
        return false;
    struct pair pair = {contrast_costlier(contrast)};
    for (pair.high = 0; pair.high < contrast->sides[pair.high_side].count; pair.high++)
        for (pair.low = 0; pair.low < contrast->sides[!pair.high_side].count; pair.low++)
            if (!holds(all, contrast, pair))
                return false;
    return true;
}

void gross_find(const struct contrasts *contrasts, bool *gross)
{
    const struct contrast *all = (const struct contrast *)contrasts->all->data;
    uint32_t grown[SIDE_COUNT] = {0}; // the KIND_BITs of what surely costs that side more
    for (size_t i = 0; i < contrasts->all->len; i++) {
        gross[i] = holds_throughout(contrasts, &all[i], is_beyond_noise);
        if (gross[i] && all[i].group != GROUP_SYMBOLS)
            grown[contrast_costlier(&all[i])] |= all[i].kinds;
    }
    for (size_t i = 0; i < contrasts->all->len; i++)
        if (!gross[i] && all[i].group != GROUP_KINDS &&
            grown[contrast_costlier(&all[i])] & all[i].kinds)
            gross[i] = holds_throughout(contrasts, &all[i], is_marked);
}
