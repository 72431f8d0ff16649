// Every run is cut into blocks of one length and judged by its mean over them, so runs may differ
// in length. With enough runs, each is one observation for the test of permutation.h. Five a side
// is the least that can reach FALSE_ALARM_CHANCE; unequal sides will do if they can be dealt in 100
// ways, as four and six can. The changes of gross.h are reported with any number of runs. A curve's
// ratio is that of the time lost.
#include "analyzers/compare/comparison.h"

#include "analyzers/compare/gross.h"
#include "analyzers/compare/permutation.h"

#include <math.h>

const char *const change_names[] = {"unknown", "noise", "better", "worse", "mixed", "moved", NULL};

// The shortest run has this many blocks, and the longest no more than the second figure.
#define BLOCKS 12
#define MOST_BLOCKS 10000
// The chance that the test calls anything changed when nothing has. It takes five runs a side.
#define FALSE_ALARM_CHANCE 0.01
// A smaller change is not reported, however sure.
#define LEAST_RATIO 1.1
// A difference that is not proven is pointed out from this ratio.
#define DOUBT_RATIO 1.5
// The sides' hosts were unlike if they withheld this many CPUs more in every run of one side.
#define UNLIKE_HOST_CPUS 0.1

static int64_t block_length(struct analysis *const *analyses, size_t count)
{
    int64_t shortest_ns = INT64_MAX, longest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t length_ns = span_length(timeline_of(analyses[i])->span);
        shortest_ns = MIN(shortest_ns, length_ns);
        longest_ns = MAX(longest_ns, length_ns);
    }
    return MAX(shortest_ns / BLOCKS, longest_ns / MOST_BLOCKS + 1);
}

static struct spread costs_of(const struct contrast *contrast, enum side side)
{
    struct spread costs = {0};
    for (size_t run = 0; run < contrast->sides[side].count; run++)
        spread_add(&costs, contrast_cost(contrast, side, run));
    return costs;
}

static bool is_in_every_run(const struct contrast *contrast)
{
    return !contrast->unlike &&
           costs_of(contrast, SIDE_BEFORE).count == contrast->sides[SIDE_BEFORE].count &&
           costs_of(contrast, SIDE_AFTER).count == contrast->sides[SIDE_AFTER].count;
}

// Sets `p` in each contrast that every run has.
static void test_between_runs(GArray *contrasts, const size_t counts[SIDE_COUNT])
{
    g_autofree double *costs =
        g_new(double, contrasts->len *(counts[SIDE_BEFORE] + counts[SIDE_AFTER]));
    g_autofree struct trial *trials = g_new(struct trial, contrasts->len);
    g_autoptr(GPtrArray) tried = g_ptr_array_new();
    for (size_t i = 0, used = 0; i < contrasts->len; i++) {
        struct contrast *contrast = &g_array_index(contrasts, struct contrast, i);
        if (!is_in_every_run(contrast))
            continue;
        trials[tried->len] = (struct trial){costs + used, {contrast->least, LEAST_RATIO}};
        g_ptr_array_add(tried, contrast);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            for (size_t run = 0; run < counts[side]; run++)
                costs[used++] = contrast_cost(contrast, side, run);
    }
    permutation_test(trials, tried->len, counts[SIDE_BEFORE], counts[SIDE_AFTER]);
    for (size_t i = 0; i < tried->len; i++)
        ((struct contrast *)tried->pdata[i])->p = trials[i].p;
}

static void judge(struct contrast *contrast, bool tested, bool gross)
{
    struct spread before = costs_of(contrast, SIDE_BEFORE), after = costs_of(contrast, SIDE_AFTER);
    contrast->noise = tested ? difference_noise(before, after)
                             : difference_noise(figure_set_blocks(contrast->sides[SIDE_BEFORE]),
                                                figure_set_blocks(contrast->sides[SIDE_AFTER]));
    if (!is_in_every_run(contrast) || (!tested && isnan(contrast->noise)))
        contrast->change = CHANGE_UNKNOWN;
    else if (!gross && !(contrast->p <= FALSE_ALARM_CHANCE))
        contrast->change = CHANGE_NOISE;
    else if (contrast->kinds & KIND_BIT(KIND_WORKING))
        contrast->change = CHANGE_MOVED;
    else
        contrast->change = contrast_costlier(contrast) == SIDE_AFTER ? CHANGE_WORSE : CHANGE_BETTER;
    contrast->doubtful = contrast->change == CHANGE_NOISE &&
                         tolerance_parts((struct tolerance){contrast->least, DOUBT_RATIO},
                                         spread_mean(before), spread_mean(after));
}

// `withheld` is CPU time that the program did not get, or NULL if that is unknown.
static bool hosts_differ(const struct contrast *withheld)
{
    if (!withheld)
        return false;
    enum side high = contrast_costlier(withheld);
    for (size_t i = 0; i < withheld->sides[high].count; i++)
        for (size_t j = 0; j < withheld->sides[!high].count; j++)
            if (!tolerance_exceeded((struct tolerance){UNLIKE_HOST_CPUS, LEAST_RATIO},
                                    contrast_cost(withheld, !high, j),
                                    contrast_cost(withheld, high, i)))
                return false;
    return true;
}

static double distance(const struct contrast *contrast)
{
    return fabs(figure_set_whole(contrast->sides[SIDE_AFTER]) -
                figure_set_whole(contrast->sides[SIDE_BEFORE]));
}

// GLib's sort is stable, so the other groups keep their order.
static int in_order_shown(const void *left, const void *right)
{
    const struct contrast *a = left, *b = right;
    if (a->group != GROUP_SYMBOLS || b->group != GROUP_SYMBOLS)
        return (int)a->group - (int)b->group;
    double x = distance(a), y = distance(b);
    return x != y ? (x < y) - (x > y) : g_strcmp0(a->name, b->name);
}

// A stall that only passed from one symbol to another is no better or worse.
static enum change overall_change(const struct contrasts *contrasts)
{
    bool seen[CHANGE_MOVED + 1] = {false};
    for (size_t i = 0; i < contrasts->all->len; i++) {
        const struct contrast *contrast = &g_array_index(contrasts->all, struct contrast, i);
        seen[contrast->group == GROUP_SYMBOLS ? CHANGE_MOVED : contrast->change] = true;
    }
    if (seen[CHANGE_BETTER])
        return seen[CHANGE_WORSE] ? CHANGE_MIXED : CHANGE_BETTER;
    if (seen[CHANGE_WORSE])
        return CHANGE_WORSE;
    if (contrasts->unmatched)
        return CHANGE_UNKNOWN;
    if (seen[CHANGE_MOVED])
        return CHANGE_MOVED;
    return seen[CHANGE_NOISE] ? CHANGE_NOISE : CHANGE_UNKNOWN;
}

static struct contrasts measure(struct analysis *const *analyses, const size_t counts[SIDE_COUNT])
{
    size_t count = counts[SIDE_BEFORE] + counts[SIDE_AFTER];
    int64_t block_ns = block_length(analyses, count);
    g_autofree struct run *runs = g_new(struct run, count);
    for (size_t i = 0; i < count; i++)
        runs[i] = run_begin(analyses[i], block_ns);
    struct contrasts contrasts = contrasts_gather(runs, counts);
    for (size_t i = 0; i < count; i++)
        run_clear(&runs[i]);
    return contrasts;
}

struct comparison *comparison_new(struct analysis *const *analyses, const size_t counts[SIDE_COUNT])
{
    struct comparison *comparison = g_new0(struct comparison, 1);
    comparison->contrasts = measure(analyses, counts);
    comparison->tested =
        permutation_least_p(counts[SIDE_BEFORE], counts[SIDE_AFTER]) <= FALSE_ALARM_CHANCE;
    GArray *all = comparison->contrasts.all;
    for (size_t i = 0; i < all->len; i++)
        g_array_index(all, struct contrast, i).p = NAN;
    if (comparison->tested)
        test_between_runs(all, counts);
    g_autofree bool *gross = g_new(bool, all->len);
    gross_find(&comparison->contrasts, gross);
    for (size_t i = all->len; i-- > 0;) {
        struct contrast *contrast = &g_array_index(all, struct contrast, i);
        judge(contrast, comparison->tested, gross[i]);
        if (contrast->group == GROUP_SYMBOLS && contrast->change <= CHANGE_NOISE)
            g_array_remove_index(all, i);
    }
    g_array_sort(all, in_order_shown);
    comparison->crowding_differs =
        hosts_differ(contrasts_kind(&comparison->contrasts, KIND_RUNQUEUE));
    comparison->steal_differs = hosts_differ(&comparison->contrasts.steal);
    comparison->change = overall_change(&comparison->contrasts);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    contrasts_clear(&comparison->contrasts);
    g_free(comparison);
}
