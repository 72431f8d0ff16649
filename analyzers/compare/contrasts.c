#include "analyzers/compare/contrasts.h"

#include "analyzers/spikes/requests.h"

#include <math.h>

// Smaller differences are of no interest, however sure: in seconds a second, in a wait's length,
// and in utilization.
#define LEAST_RATE 0.01
#define LEAST_LENGTH_NS (100 * NS_PER_US)
#define LEAST_UTILIZATION 0.05

struct gathering {
    const struct run *runs;
    const size_t *counts;
    size_t count; // of both sides
    struct contrasts *contrasts;
};

double figure_set_whole(struct figure_set set)
{
    struct spread spread = {0};
    for (size_t i = 0; i < set.count; i++)
        spread_add(&spread, set.runs[i].whole);
    return spread_mean(spread);
}

double figure_set_typical(struct figure_set set)
{
    struct spread spread = {0};
    for (size_t i = 0; i < set.count; i++)
        spread_add(&spread, spread_mean(set.runs[i].blocks));
    return spread_mean(spread);
}

struct spread figure_set_blocks(struct figure_set set)
{
    struct spread spread = {0};
    for (size_t i = 0; i < set.count; i++)
        spread_merge(&spread, set.runs[i].blocks);
    return spread;
}

double contrast_cost(const struct contrast *contrast, enum side side, size_t run)
{
    double value = spread_mean(contrast->sides[side].runs[run].blocks);
    return contrast->group == GROUP_CURVES ? 1 - value : value;
}

enum side contrast_costlier(const struct contrast *contrast)
{
    bool rose = figure_set_typical(contrast->sides[SIDE_AFTER]) >
                figure_set_typical(contrast->sides[SIDE_BEFORE]);
    return rose == (contrast->group == GROUP_CURVES) ? SIDE_BEFORE : SIDE_AFTER;
}

// Gives the contrast one array for the figures of both sides, which is returned.
static struct figure *make_room(const struct gathering *gathering, struct contrast *contrast)
{
    struct figure *figures = g_new0(struct figure, gathering->count);
    size_t before = gathering->counts[SIDE_BEFORE];
    contrast->sides[SIDE_BEFORE] = (struct figure_set){figures, before};
    contrast->sides[SIDE_AFTER] = (struct figure_set){figures + before, gathering->count - before};
    return figures;
}

static void contrast_clear(void *contrast)
{
    g_free(((struct contrast *)contrast)->sides[SIDE_BEFORE].runs);
}

static struct figure_set both_sides(const struct contrast *contrast)
{
    return (struct figure_set){contrast->sides[SIDE_BEFORE].runs,
                               contrast->sides[SIDE_BEFORE].count +
                                   contrast->sides[SIDE_AFTER].count};
}

static void keep_if(const struct gathering *gathering, struct contrast *contrast, bool wanted)
{
    if (wanted)
        g_array_append_vals(gathering->contrasts->all, contrast, 1);
    else
        contrast_clear(contrast);
}

static void keep_if_measured(const struct gathering *gathering, struct contrast *contrast)
{
    keep_if(gathering, contrast, !isnan(figure_set_whole(both_sides(contrast))));
}

// Whether figures that rest on the KIND_BITs `kinds` count the same in all runs. Where pauses were
// not seen, their time is booked to the other kinds.
static bool counted_alike(const struct gathering *gathering, uint32_t kinds)
{
    return !(gathering->contrasts->unmatched & (kinds | KIND_BIT(KIND_STW)));
}

static void note_if_one_sided(struct contrasts *contrasts, const struct contrast *kind)
{
    struct figure_set all = both_sides(kind);
    size_t examined = 0;
    double most = 0;
    for (size_t i = 0; i < all.count; i++) {
        examined += !isnan(all.runs[i].whole);
        most = fmax(most, all.runs[i].whole);
    }
    if (examined == 0 || examined == all.count)
        return;
    contrasts->one_sided |= kind->kinds;
    if (most >= LEAST_RATE)
        contrasts->unmatched |= kind->kinds;
}

// Time in the run queue is left out, since other programs set it.
static double busy_rate(const struct figure kinds[KIND_COUNT])
{
    double sum = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kind != KIND_STW && kind != KIND_RUNQUEUE && kind != KIND_IDLE)
            sum += fmax(kinds[kind].whole, 0); // it may be NAN
    return sum;
}

static void gather_kinds(const struct gathering *gathering)
{
    g_autofree struct figure *table = g_new(struct figure, gathering->count * KIND_COUNT);
    double busy = 0;
    for (size_t run = 0; run < gathering->count; run++) {
        figures_of_kinds(gathering->runs[run], table + run * KIND_COUNT);
        busy = fmax(busy, busy_rate(table + run * KIND_COUNT));
    }
    G_STATIC_ASSERT(KIND_STW == 0); // the others are judged by whether pauses were seen
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind == KIND_IDLE)
            continue;
        struct contrast contrast = {GROUP_KINDS,         kind_names[kind],
                                    .window_ns = NONE,   .kinds = KIND_BIT(kind),
                                    .least = LEAST_RATE, .total = kind == KIND_STW ? 0 : busy};
        struct figure *figures = make_room(gathering, &contrast);
        for (size_t run = 0; run < gathering->count; run++)
            figures[run] = table[run * KIND_COUNT + kind];
        note_if_one_sided(gathering->contrasts, &contrast);
        contrast.unlike = !counted_alike(gathering, 0);
        keep_if_measured(gathering, &contrast);
    }
}

// A kind of time that no run had makes no difference to a curve, whether it counts it or not.
static uint32_t kinds_met(const struct gathering *gathering)
{
    uint32_t kinds = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct contrast *contrast = contrasts_kind(gathering->contrasts, kind);
        if (!contrast || figure_set_whole(both_sides(contrast)) > 0)
            kinds |= KIND_BIT(kind);
    }
    return kinds;
}

static void gather_curve(const struct gathering *gathering, enum curve_id id)
{
    static const int64_t windows_ns[] = {NS_PER_MS,       10 * NS_PER_MS, 50 * NS_PER_MS,
                                         100 * NS_PER_MS, NS_PER_S,       10 * NS_PER_S};
    uint32_t in_any = 0, in_all = UINT32_MAX;
    bool repeats_stw = id != CURVE_STW;
    for (size_t run = 0; run < gathering->count; run++) {
        const struct curve *curve = gathering->runs[run].curves[id];
        in_any |= curve ? curve->kinds : 0;
        in_all &= curve ? curve->kinds : 0;
        repeats_stw &= !curve || curve->only_stw;
    }
    for (size_t i = 0; !repeats_stw && i < G_N_ELEMENTS(windows_ns); i++) {
        if (windows_ns[i] > gathering->runs->block_ns)
            break;
        struct contrast contrast = {GROUP_CURVES,
                                    curve_names[id],
                                    .window_ns = windows_ns[i],
                                    .kinds = id == CURVE_SERVICE ? FIGURE_SPIKE_BIT : in_any,
                                    .least = LEAST_UTILIZATION,
                                    .is_detail = true,
                                    .unlike = (in_any ^ in_all) & kinds_met(gathering)};
        struct figure *figures = make_room(gathering, &contrast);
        for (size_t run = 0; run < gathering->count; run++)
            figures[run] = figure_of_curve(gathering->runs[run], id, windows_ns[i]);
        keep_if_measured(gathering, &contrast);
    }
}

static void gather_quantiles(const struct gathering *gathering, enum wait_sort sort)
{
    static const char *const names[FIGURE_QUANTILES] = {"p50", "p99", "max"};
    static const char *const sorts[WAITS_COUNT] = {"pause", "lock-wait"};
    uint32_t kinds = sort == WAITS_PAUSES ? KIND_BIT(KIND_STW) : FIGURE_LOCK_KINDS;
    double least_ns = LEAST_LENGTH_NS;
    g_autofree struct figure *table = g_new(struct figure, gathering->count * FIGURE_QUANTILES);
    for (size_t run = 0; run < gathering->count; run++) {
        figures_of_waits(gathering->runs[run], sort, table + run * FIGURE_QUANTILES);
        // A spin is timed by its samples, and so are some pauses.
        const struct timeline *timeline = timeline_of(gathering->runs[run].analysis);
        if (sort == WAITS_LOCKS || timeline->pauses.sampled)
            least_ns = fmax(least_ns, timeline->period_ns);
    }
    for (size_t i = 0; i < FIGURE_QUANTILES; i++) {
        struct contrast contrast = {GROUP_QUANTILES,
                                    names[i],
                                    sorts[sort],
                                    NONE,
                                    .kinds = kinds,
                                    .least = least_ns,
                                    .is_tail = i > 0,
                                    .is_detail = sort == WAITS_LOCKS,
                                    .unlike = !counted_alike(gathering, kinds)};
        struct figure *figures = make_room(gathering, &contrast);
        for (size_t run = 0; run < gathering->count; run++)
            figures[run] = table[run * FIGURE_QUANTILES + i];
        keep_if_measured(gathering, &contrast);
    }
}

// Adds two contrasts, whose figures `measure` gives for each run.
static void gather_pair(const struct gathering *gathering, struct contrast first,
                        struct contrast second,
                        void (*measure)(struct run, struct figure *, struct figure *))
{
    struct figure *firsts = make_room(gathering, &first), *seconds = make_room(gathering, &second);
    for (size_t run = 0; run < gathering->count; run++)
        measure(gathering->runs[run], &firsts[run], &seconds[run]);
    keep_if_measured(gathering, &first);
    keep_if_measured(gathering, &second);
}

static void gather_service(const struct gathering *gathering)
{
    struct contrast median = {GROUP_QUANTILES, "p50", "request", NONE, .least = LEAST_LENGTH_NS};
    struct contrast tail = median;
    tail.name = "p99";
    tail.kinds = FIGURE_SPIKE_BIT;
    tail.is_tail = true;
    gather_pair(gathering, median, tail, figures_of_requests);

    // Runs in which different things would have been seen have different spikes.
    bool unlike = !counted_alike(gathering, 0);
    for (size_t run = 1; run < gathering->count; run++)
        unlike |=
            !requests_of(gathering->runs[run].analysis) != !requests_of(gathering->runs->analysis);
    const struct contrast time = {
        GROUP_KINDS,         "spike",    .window_ns = NONE,    .kinds = FIGURE_SPIKE_BIT,
        .least = LEAST_RATE, .total = 1, .is_of_spikes = true, .unlike = unlike};
    const struct contrast longest = {GROUP_QUANTILES,
                                     "max",
                                     "spike",
                                     NONE,
                                     .kinds = FIGURE_SPIKE_BIT,
                                     .least = LEAST_LENGTH_NS,
                                     .is_tail = true,
                                     .is_detail = true,
                                     .is_of_spikes = true,
                                     .unlike = unlike};
    gather_pair(gathering, time, longest, figures_of_spikes);
}

// No way to group the runs could then part them. So leaving it out does not bias a test.
static bool is_alike_throughout(const struct contrast *contrast)
{
    struct figure_set all = both_sides(contrast);
    double low = INFINITY, high = 0;
    for (size_t i = 0; i < all.count; i++) {
        low = fmin(low, spread_mean(all.runs[i].blocks));
        high = fmax(high, spread_mean(all.runs[i].blocks));
    }
    return high - low < contrast->least;
}

static void gather_symbols(const struct gathering *gathering, enum symbol_sort sort)
{
    static const char *const sorts[SYMBOLS_COUNT] = {"cpu", "pauses", "stalls"};
    static const uint32_t kinds[SYMBOLS_COUNT] = {UINT32_MAX, KIND_BIT(KIND_STW),
                                                  FIGURE_STALL_KINDS};
    if (sort == SYMBOLS_STALLS && !counted_alike(gathering, FIGURE_STALL_KINDS))
        return;
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree struct figure *totals = g_new(struct figure, gathering->count);
    double total = 0;
    GHashTableIter iterator;
    for (size_t run = 0; run < gathering->count; run++) {
        g_ptr_array_add(tables, figures_of_symbols(gathering->runs[run], sort, &totals[run]));
        total = fmax(total, totals[run].whole);
        g_hash_table_iter_init(&iterator, tables->pdata[run]);
        for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);)
            g_hash_table_add(names, name);
    }
    g_hash_table_iter_init(&iterator, names);
    for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);) {
        struct contrast contrast = {GROUP_SYMBOLS,        name,
                                    sorts[sort],          NONE,
                                    .kinds = kinds[sort], .least = LEAST_RATE,
                                    .total = total,       .is_detail = sort != SYMBOLS_CPU};
        struct figure *figures = make_room(gathering, &contrast);
        for (size_t run = 0; run < gathering->count; run++) {
            // A symbol that a run never met took none of its time.
            const struct figure *met = g_hash_table_lookup(tables->pdata[run], name);
            figures[run] = met ? *met : (struct figure){0, {.count = totals[run].blocks.count}};
        }
        keep_if(gathering, &contrast, !is_alike_throughout(&contrast));
    }
}

struct contrasts contrasts_gather(const struct run *runs, const size_t counts[SIDE_COUNT])
{
    struct contrasts contrasts = {runs->block_ns,
                                  g_array_new(false, false, sizeof(struct contrast))};
    g_array_set_clear_func(contrasts.all, contrast_clear);
    struct gathering gathering = {runs, counts, counts[SIDE_BEFORE] + counts[SIDE_AFTER],
                                  &contrasts};
    gather_kinds(&gathering);
    gather_service(&gathering);
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++)
        gather_curve(&gathering, id);
    for (enum wait_sort sort = 0; sort < WAITS_COUNT; sort++)
        gather_quantiles(&gathering, sort);
    for (enum symbol_sort sort = 0; sort < SYMBOLS_COUNT; sort++)
        gather_symbols(&gathering, sort);
    struct figure *stolen = make_room(&gathering, &contrasts.steal);
    for (size_t run = 0; run < gathering.count; run++)
        stolen[run] = figure_of_steal(runs[run]);
    return contrasts;
}

void contrasts_clear(struct contrasts *contrasts)
{
    g_array_unref(contrasts->all);
    contrast_clear(&contrasts->steal);
}

const struct contrast *contrasts_kind(const struct contrasts *contrasts, enum kind kind)
{
    for (size_t i = 0; i < contrasts->all->len; i++) {
        const struct contrast *contrast = &g_array_index(contrasts->all, struct contrast, i);
        if (contrast->group == GROUP_KINDS && contrast->kinds == KIND_BIT(kind))
            return contrast;
    }
    return NULL;
}
