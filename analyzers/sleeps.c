#include "analyzers/sleeps.h"

#include "analyzers/timeline/timeline.h"

enum { SHORT_BITS = 25 }; // under 34 ms

// Numbers each sort of sleep.
struct sorts {
    const struct recording *recording;
    GPtrArray *totals;   // struct sleep_total, by number
    GHashTable *numbers; // by those
    GHashTable *rowless; // the number of a sleep with no row, by its stack and kind
};

static guint hash_total(const void *key)
{
    const struct sleep_total *total = key;
    return total->stack_id * 2 + total->is_idle;
}

// What ends a poll or a futex wait varies, and the longest speaks for all.
static bool has_a_subject(const struct sleep_total *total)
{
    enum way way = total->on.way;
    return !total->is_idle && way != WAY_EPOLL && way != WAY_POLL && way != WAY_FUTEX;
}

static gboolean are_alike(const void *left, const void *right)
{
    const struct sleep_total *a = left, *b = right;
    return a->stack_id == b->stack_id && a->is_idle == b->is_idle &&
           has_a_subject(a) == has_a_subject(b) &&
           (!has_a_subject(a) ||
            (g_strcmp0(a->on.name, b->on.name) == 0 && g_strcmp0(a->on.file, b->on.file) == 0));
}

static struct sorts sorts_new(const struct recording *recording)
{
    return (struct sorts){recording, g_ptr_array_new_with_free_func(g_free),
                          g_hash_table_new(hash_total, are_alike), g_hash_table_new(NULL, NULL)};
}

static void sorts_clear(struct sorts *all)
{
    g_ptr_array_unref(all->totals);
    g_hash_table_unref(all->numbers);
    g_hash_table_unref(all->rowless);
}

static uint32_t number_of(struct sorts *all, struct sleep_total key)
{
    void *number;
    if (g_hash_table_lookup_extended(all->numbers, &key, NULL, &number))
        return GPOINTER_TO_UINT(number);
    struct sleep_total *total = g_new(struct sleep_total, 1);
    *total = (struct sleep_total){key.stack_id, key.is_idle, key.on};
    g_hash_table_insert(all->numbers, total, GUINT_TO_POINTER(all->totals->len));
    g_ptr_array_add(all->totals, total);
    return all->totals->len - 1;
}

static uint32_t number_of_sleep(struct sorts *all, const struct segment *sleep)
{
    bool is_plain = sleep->kinds & PLAIN_SLEEP_KINDS;
    bool is_common = is_plain && (sleep->kind == KIND_IDLE || !segment_wait(all->recording, sleep));
    void *key = GSIZE_TO_POINTER((gsize)sleep->stack_id * 2 + (sleep->kind == KIND_IDLE)), *number;
    if (is_common && g_hash_table_lookup_extended(all->rowless, key, NULL, &number))
        return GPOINTER_TO_UINT(number);
    uint32_t found = number_of(
        all, (struct sleep_total){stack_in_user_space(all->recording, sleep->stack_id),
                                  sleep->kind == KIND_IDLE, waited_on(all->recording, sleep)});
    // A row says more than frames, so the latest stands for the sleeps at its stack that have none.
    if (is_plain)
        g_hash_table_insert(all->rowless, key, GUINT_TO_POINTER(found));
    return found;
}

static void add_total(struct sleep_total *total, const struct sleep_total *more)
{
    total->total_ns += more->total_ns;
    total->count += more->count;
    total->estimated_ns += more->estimated_ns;
    if (span_length(more->longest) <= span_length(total->longest))
        return;
    total->longest = more->longest;
    if (!has_a_subject(total) && !has_a_subject(more))
        total->on = more->on;
}

static void add_one(struct sorts *all, uint32_t number, const struct segment *sleep)
{
    struct sleep_total *total = all->totals->pdata[number], one = *total;
    one.total_ns = span_length(one.longest = segment_span(sleep));
    one.count = 1;
    one.estimated_ns = 0;
    if (one.total_ns > span_length(total->longest))
        one.on = waited_on(all->recording, sleep);
    add_total(total, &one);
}

static void add_estimate(struct sorts *all, uint32_t number, int64_t ns)
{
    add_total(all->totals->pdata[number],
              &(struct sleep_total){.total_ns = ns, .estimated_ns = ns});
}

// A poll catches a short sleep only by luck, and the luck depends on nothing but its length. So a
// thread's short sleeps that have no stack are shared among those of like length that have one.
// Those that are known only as totals are a class of their own.
static void add_lane(struct sorts *all, const struct lane *lane)
{
    struct {
        struct tally *caught;
        int64_t missed_ns;
    } octaves[SHORT_BITS + 1] = {0};

    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *sleep = &g_array_index(lane->segments, struct segment, i);
        if (sleep->activity != ACTIVITY_ASLEEP || sleep->kind == KIND_FROZEN)
            continue;
        int64_t length_ns = span_length(segment_span(sleep));
        guint bits = sleep->estimated ? 0 : g_bit_storage((gulong)length_ns);
        if (bits <= SHORT_BITS && !sleep->stack_id && sleep->kind == KIND_IDLE) {
            octaves[bits].missed_ns += length_ns;
            continue;
        }
        uint32_t number = number_of_sleep(all, sleep);
        if (sleep->estimated)
            add_estimate(all, number, length_ns);
        else
            add_one(all, number, sleep);
        if (bits <= SHORT_BITS) {
            octaves[bits].caught = octaves[bits].caught ? octaves[bits].caught : tally_new();
            tally_add(octaves[bits].caught, number, sleep->estimated ? length_ns : 1);
        }
    }

    for (size_t bits = 0; bits <= SHORT_BITS; bits++) {
        g_autoptr(Tally) caught = octaves[bits].caught;
        if (octaves[bits].missed_ns == 0)
            continue;
        g_autoptr(Tally) spread = tally_new();
        if (caught)
            tally_spread(spread, caught, octaves[bits].missed_ns);
        else
            tally_add(spread, number_of(all, (struct sleep_total){.is_idle = true}),
                      octaves[bits].missed_ns);
        g_autoptr(GArray) shares = tally_shares(spread);
        for (guint i = 0; i < shares->len; i++)
            add_estimate(all, g_array_index(shares, struct share, i).id,
                         g_array_index(shares, struct share, i).ns);
    }
}

// A new array of struct sleep_total, or NULL.
static GPtrArray *gather(struct analysis *analysis)
{
    if (!analysis_has(analysis, SOURCE_SWITCHES) && !analysis_has(analysis, SOURCE_LONG_WAITS) &&
        !analysis_has(analysis, SOURCE_SWITCH_STACKS))
        return NULL;
    struct sorts all = sorts_new(analysis->recording);
    const struct timeline *timeline = timeline_of(analysis);
    for (size_t i = 0; i < timeline->lane_count; i++)
        add_lane(&all, &timeline->lanes[i]);
    GPtrArray *totals = g_ptr_array_ref(all.totals);
    sorts_clear(&all);
    return totals;
}

struct tally *sleeps_by_stack(struct analysis *analysis)
{
    g_autoptr(GPtrArray) totals = gather(analysis);
    struct tally *stacks = totals ? tally_new() : NULL;
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct sleep_total *total = totals->pdata[i];
        tally_add(stacks, total->stack_id, total->total_ns);
    }
    return stacks;
}

static int compare_totals(const void *left, const void *right)
{
    const struct sleep_total *a = left, *b = right;
    return a->is_idle != b->is_idle ? a->is_idle - b->is_idle
                                    : (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

GArray *sleeps_list(struct analysis *analysis)
{
    g_autoptr(GPtrArray) totals = gather(analysis);
    if (!totals)
        return NULL;
    struct sorts merged = sorts_new(analysis->recording);
    g_autoptr(GHashTable) readings = stack_readings_new();
    for (guint i = 0; i < totals->len; i++) {
        struct sleep_total total = *(struct sleep_total *)totals->pdata[i];
        total.stack_id = stack_first_alike(readings, analysis->recording, total.stack_id);
        uint32_t number = number_of(&merged, total);
        add_total(merged.totals->pdata[number], &total);
    }
    GArray *list = g_array_new(false, false, sizeof(struct sleep_total));
    for (guint i = 0; i < merged.totals->len; i++)
        g_array_append_vals(list, merged.totals->pdata[i], 1);
    g_array_sort(list, compare_totals);
    sorts_clear(&merged);
    return list;
}
