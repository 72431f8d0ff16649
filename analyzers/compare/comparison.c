#include "analyzers/compare/comparison.h"

#include "analyzers/memory/memory.h"

#include <math.h>

const char *const change_names[] = {"unknown", "noise", "better", "worse", "mixed", "moved", NULL};

// The shorter run has this many blocks, and the longer no more than the second figure.
#define BLOCKS 12
#define MOST_BLOCKS 10000

static const struct tolerance curve_tolerance = {0.10, 1};
// The run queue follows whatever else the host was doing, and so does the effective curve wherever
// threads waited there for this many seconds a second.
#define CROWDED_RATE 0.01
static const struct tolerance crowded_curve_tolerance = {0.25, 1};
static const struct tolerance runqueue_tolerance = {0.20, 1.5};
// A host that leaves one run less CPU lets its threads overlap less. Between runs of one program,
// that alone has moved the time at a lock by a factor of 2.4.
static const struct tolerance crowding_tolerance = {0.10, 1.2};
static const struct tolerance beyond_crowding = {0, 3};
static const struct tolerance kind_tolerance = {0.01, 1.33};
// A wait for a lock is part spinning and part sleep, and the host moves time between the two. So
// either must also move by this share of their sum.
#define LOCKED_SHARE 0.1
static const struct tolerance quantile_tolerances[FIGURE_QUANTILES] = {
    {100 * NS_PER_US, 1.5}, {NS_PER_MS, 2}, {NS_PER_MS, 2}};
static const struct tolerance symbol_tolerance = {0.01, 1.5};
// A symbol must also move by this share of all symbols' time.
#define SYMBOL_SHARE 0.05
// The kernel's functions bear what a host charges for interrupts and wakeups. Between runs of one
// program in a virtual machine, that has moved one by a sixth of all the time.
#define KERNEL_SYMBOL_SHARE 0.25

// `if_up` is what a rise means.
static void judge(struct contrast *contrast, struct tolerance tolerance, enum change if_up)
{
    struct difference difference =
        difference_test(contrast->before.blocks, contrast->after.blocks, tolerance);
    contrast->noise = difference.noise;
    contrast->doubtful = difference.shift == SHIFT_DOUBTFUL;
    if (difference.shift == SHIFT_UNKNOWN)
        contrast->change = CHANGE_UNKNOWN;
    else if (difference.shift == SHIFT_NONE || difference.shift == SHIFT_DOUBTFUL)
        contrast->change = CHANGE_NOISE;
    else if (difference.shift == SHIFT_UP || if_up == CHANGE_MOVED)
        contrast->change = if_up;
    else
        contrast->change = if_up == CHANGE_BETTER ? CHANGE_WORSE : CHANGE_BETTER;
}

static void add(GArray *group, struct contrast contrast, struct tolerance tolerance,
                enum change if_up)
{
    judge(&contrast, tolerance, if_up);
    if (!isnan(contrast.before.whole) || !isnan(contrast.after.whole))
        g_array_append_val(group, contrast);
}

// Sets aside the verdicts from `first` on, of figures that do not count the same in both runs.
static void withhold(GArray *group, size_t first)
{
    for (size_t i = first; i < group->len; i++) {
        g_array_index(group, struct contrast, i).change = CHANGE_UNKNOWN;
        g_array_index(group, struct contrast, i).doubtful = false;
    }
}

static uint32_t kinds_counted(struct run run, enum curve_id id)
{
    const struct curve *curve = curve_of(run.analysis, id);
    return curve ? curve->kinds : 0;
}

static bool repeats_stw(struct run run, enum curve_id id)
{
    const struct curve *curve = curve_of(run.analysis, id);
    return id != CURVE_STW && (!curve || curve->only_stw);
}

static void compare_curves(GArray *group, struct run before, struct run after, bool crowded)
{
    static const int64_t windows_ns[] = {NS_PER_MS,       10 * NS_PER_MS, 50 * NS_PER_MS,
                                         100 * NS_PER_MS, NS_PER_S,       10 * NS_PER_S};
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++) {
        if (repeats_stw(before, id) && repeats_stw(after, id))
            continue;
        size_t first = group->len;
        for (size_t i = 0; i < G_N_ELEMENTS(windows_ns) && windows_ns[i] <= before.block_ns; i++)
            add(group,
                (struct contrast){curve_names[id], NULL, windows_ns[i],
                                  figure_of_curve(before, id, windows_ns[i]),
                                  figure_of_curve(after, id, windows_ns[i])},
                id == CURVE_EFFECTIVE && crowded ? crowded_curve_tolerance : curve_tolerance,
                CHANGE_BETTER);
        if (kinds_counted(before, id) != kinds_counted(after, id))
            withhold(group, first);
    }
}

// Whether figures that rest on the KIND_BITs `kinds` count the same in both runs. Where pauses were
// not seen, their time is booked to the other kinds.
static bool counted_alike(const struct comparison *comparison, uint32_t kinds)
{
    return !(comparison->unmatched & (kinds | KIND_BIT(KIND_STW)));
}

static void compare_quantiles(struct comparison *comparison, struct run before, struct run after,
                              bool crowded)
{
    GArray *group = comparison->groups[GROUP_QUANTILES];
    static const char *const names[FIGURE_QUANTILES] = {"p50", "p99", "max"};
    static const char *const sorts[WAITS_COUNT] = {"pause", "lock-wait"};
    for (enum wait_sort sort = 0; sort < WAITS_COUNT; sort++) {
        struct figure from[FIGURE_QUANTILES], to[FIGURE_QUANTILES];
        figures_of_waits(before, sort, from);
        figures_of_waits(after, sort, to);
        size_t first = group->len;
        for (size_t i = 0; i < FIGURE_QUANTILES; i++) {
            struct tolerance tolerance = quantile_tolerances[i];
            // A spin is timed by its samples.
            if (sort == WAITS_LOCKS)
                tolerance.amount =
                    fmax(tolerance.amount, MAX(timeline_of(before.analysis)->period_ns,
                                               timeline_of(after.analysis)->period_ns));
            // A wait for a holder that was preempted lasts as long as the scheduler likes.
            if (sort == WAITS_LOCKS && crowded)
                tolerance.ratio = beyond_crowding.ratio;
            add(group, (struct contrast){names[i], sorts[sort], NONE, from[i], to[i]}, tolerance,
                CHANGE_WORSE);
        }
        if (sort == WAITS_LOCKS && !counted_alike(comparison, FIGURE_LOCK_KINDS))
            withhold(group, first);
    }
}

static double locked_rate(const struct figure kinds[KIND_COUNT])
{
    return fmax(kinds[KIND_SPIN].whole, 0) + fmax(kinds[KIND_LOCK].whole, 0); // either may be NAN
}

// Returns whether either run was crowded.
static bool compare_kinds(struct comparison *comparison, struct run before, struct run after)
{
    GArray *group = comparison->groups[GROUP_KINDS];
    struct figure from[KIND_COUNT], to[KIND_COUNT];
    figures_of_kinds(before, from);
    figures_of_kinds(after, to);
    double locked = fmax(locked_rate(from), locked_rate(to));
    for (enum kind kind = 0; kind < KIND_IDLE; kind++) {
        struct tolerance tolerance = kind == KIND_RUNQUEUE ? runqueue_tolerance : kind_tolerance;
        if (kind == KIND_SPIN || kind == KIND_LOCK)
            tolerance.amount = fmax(tolerance.amount, LOCKED_SHARE * locked);
        add(group, (struct contrast){kind_names[kind], NULL, NONE, from[kind], to[kind]}, tolerance,
            kind == KIND_WORKING ? CHANGE_MOVED : CHANGE_WORSE);
        if (isnan(from[kind].whole) != isnan(to[kind].whole)) {
            comparison->one_sided |= KIND_BIT(kind);
            if (fmax(from[kind].whole, to[kind].whole) >= kind_tolerance.amount)
                comparison->unmatched |= KIND_BIT(kind);
        }
    }
    if (!counted_alike(comparison, 0))
        withhold(group, 0);
    comparison->crowding_differs =
        tolerance_exceeded(crowding_tolerance, from[KIND_RUNQUEUE].whole, to[KIND_RUNQUEUE].whole);
    return fmax(from[KIND_RUNQUEUE].whole, to[KIND_RUNQUEUE].whole) >= CROWDED_RATE;
}

static double stolen_rate(struct analysis *analysis)
{
    struct span span = timeline_of(analysis)->span;
    return memory_stolen_ns(analysis, span) / MAX(span_length(span), 1);
}

// A symbol that a run never met took none of its time.
static struct figure symbol_figure(GHashTable *symbols, const char *name, struct figure total)
{
    const struct figure *figure = g_hash_table_lookup(symbols, name);
    return figure ? *figure : (struct figure){0, {.count = total.blocks.count}};
}

static void compare_symbols(GArray *group, struct run before, struct run after,
                            enum symbol_sort sort)
{
    static const char *const sorts[SYMBOLS_COUNT] = {"cpu", "pauses", "stalls"};
    struct figure from_total, to_total;
    g_autoptr(GHashTable) from = figures_of_symbols(before, sort, &from_total);
    g_autoptr(GHashTable) to = figures_of_symbols(after, sort, &to_total);
    double total = fmax(from_total.whole, to_total.whole);

    GHashTable *const sides[] = {from, to};
    for (size_t side = 0; side < G_N_ELEMENTS(sides); side++) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, sides[side]);
        for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);) {
            struct contrast contrast = {name, sorts[sort], NONE,
                                        symbol_figure(from, name, from_total),
                                        symbol_figure(to, name, to_total)};
            bool is_kernels = contrast.before.is_kernels || contrast.after.is_kernels;
            struct tolerance tolerance = symbol_tolerance;
            tolerance.amount =
                fmax(tolerance.amount, (is_kernels ? KERNEL_SYMBOL_SHARE : SYMBOL_SHARE) * total);
            judge(&contrast, tolerance, sort == SYMBOLS_CPU ? CHANGE_MOVED : CHANGE_WORSE);
            bool met_already = sides[side] == to && g_hash_table_contains(from, name);
            if (contrast.change > CHANGE_NOISE && !met_already)
                g_array_append_val(group, contrast);
        }
    }
}

// Time working and at locks does, and so do the functions, but for those of pauses.
static bool follows_crowding(enum contrast_group group, const struct contrast *contrast)
{
    if (group != GROUP_KINDS)
        return group != GROUP_CURVES && !g_str_has_prefix(contrast->of, "pause");
    int kind = names_find(kind_names, contrast->name);
    return kind == KIND_SPIN || kind == KIND_LOCK || kind == KIND_WORKING;
}

// Where the runs were not equally crowded, doubts the changes that this could explain.
static void discount_crowding(GArray *contrasts, enum contrast_group group)
{
    for (size_t i = contrasts->len; i-- > 0;) {
        struct contrast *contrast = &g_array_index(contrasts, struct contrast, i);
        if (contrast->change <= CHANGE_NOISE || !follows_crowding(group, contrast) ||
            tolerance_exceeded(beyond_crowding, spread_mean(contrast->before.blocks),
                               spread_mean(contrast->after.blocks)))
            continue;
        contrast->change = CHANGE_NOISE;
        contrast->doubtful = true;
        if (group == GROUP_SYMBOLS)
            g_array_remove_index(contrasts, i);
    }
}

static int by_distance(const void *left, const void *right)
{
    const struct contrast *a = left, *b = right;
    double x = fabs(a->after.whole - a->before.whole), y = fabs(b->after.whole - b->before.whole);
    return x != y ? (x < y) - (x > y) : g_strcmp0(a->name, b->name);
}

// A stall that only passed from one symbol to another is no better or worse.
static enum change overall_change(const struct comparison *comparison)
{
    bool seen[CHANGE_MOVED + 1] = {false};
    for (enum contrast_group group = 0; group < GROUP_SYMBOLS; group++)
        for (size_t i = 0; i < comparison->groups[group]->len; i++)
            seen[g_array_index(comparison->groups[group], struct contrast, i).change] = true;
    if (seen[CHANGE_BETTER])
        return seen[CHANGE_WORSE] ? CHANGE_MIXED : CHANGE_BETTER;
    if (seen[CHANGE_WORSE])
        return CHANGE_WORSE;
    if (comparison->unmatched)
        return CHANGE_UNKNOWN;
    if (seen[CHANGE_MOVED] || comparison->groups[GROUP_SYMBOLS]->len > 0)
        return CHANGE_MOVED;
    return seen[CHANGE_NOISE] ? CHANGE_NOISE : CHANGE_UNKNOWN;
}

struct comparison *comparison_new(struct analysis *before, struct analysis *after)
{
    int64_t before_ns = span_length(timeline_of(before)->span);
    int64_t after_ns = span_length(timeline_of(after)->span);
    struct comparison *comparison = g_new0(struct comparison, 1);
    comparison->block_ns =
        MAX(MIN(before_ns, after_ns) / BLOCKS, MAX(before_ns, after_ns) / MOST_BLOCKS + 1);
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        comparison->groups[group] = g_array_new(false, false, sizeof(struct contrast));

    struct run from = {before, comparison->block_ns}, to = {after, comparison->block_ns};
    bool crowded = compare_kinds(comparison, from, to);
    compare_curves(comparison->groups[GROUP_CURVES], from, to, crowded);
    compare_quantiles(comparison, from, to, crowded);
    for (enum symbol_sort sort = 0; sort < SYMBOLS_COUNT; sort++)
        if (sort != SYMBOLS_STALLS || counted_alike(comparison, FIGURE_STALL_KINDS))
            compare_symbols(comparison->groups[GROUP_SYMBOLS], from, to, sort);
    comparison->steal_differs =
        tolerance_exceeded(crowding_tolerance, stolen_rate(before), stolen_rate(after));
    bool hosts_differ = comparison->crowding_differs || comparison->steal_differs;
    for (enum contrast_group group = 0; hosts_differ && group < GROUP_COUNT; group++)
        discount_crowding(comparison->groups[group], group);
    g_array_sort(comparison->groups[GROUP_SYMBOLS], by_distance);
    comparison->change = overall_change(comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        g_array_unref(comparison->groups[group]);
    g_free(comparison);
}
