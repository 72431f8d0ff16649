#include "analyzers/pictures/calls.h"

#include "analyzers/pauses/charges.h"
#include "analyzers/pictures/focus.h"

#include <string.h>

// A mark that fills a span of the focus is worth this many that are an instant long.
#define FULL_WORTH 100

static unsigned call_hash(const void *key)
{
    return ((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

// The tree of every stack in the recording. Fills `call_of`, by stack id.
static GArray *whole_tree(const struct recording *recording, uint32_t *call_of)
{
    GArray *tree = g_array_new(false, true, sizeof(struct call));
    const struct call first[] = {
        {0}, {0, CHARGE_UNATTRIBUTED}, {0, CHARGE_STARVED}, {0, CHARGE_FROZEN}};
    g_array_append_vals(tree, first, G_N_ELEMENTS(first));
    g_autoptr(GHashTable) known = g_hash_table_new(call_hash, NULL);
    for (size_t id = 0; id < recording->stack_count; id++) {
        const struct stack *stack = &recording->stacks[id];
        const struct frame *frame = &recording->frames[stack->frame_id];
        uint32_t at = stack->parent_id ? call_of[stack->parent_id] : 0;
        for (size_t i = frame->name_count; i-- > 0;) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            struct call call = {at, recording->symbols[symbol_id].canonical};
            void *key = (void *)((uintptr_t)call.parent << 32 | call.symbol_id);
            at = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));
            if (at == 0) {
                at = tree->len;
                g_array_append_val(tree, call);
                g_hash_table_insert(known, key, GUINT_TO_POINTER(at));
            }
        }
        call_of[id] = at;
    }
    return tree;
}

static void add_to_callers(const GArray *tree, double *amounts)
{
    for (size_t at = tree->len; at-- > 1;)
        amounts[g_array_index(tree, struct call, at).parent] += amounts[at];
}

// Each mark is worth 1, and more for the share that it has of its series, or of its span of the
// focus. So one long sleep outweighs a stray sample.
static void add_worth(const struct mark_series *series, const GArray *focus, bool only_focus,
                      double *worth)
{
    const struct mark *marks = (const struct mark *)series->marks->data;
    double series_ns = mark_series_ns(series);
    for (size_t i = 0; i < series->marks->len; i++) {
        size_t at = focus_find(focus, marks[i].span);
        if (at == focus->len && only_focus)
            continue;
        double whole_ns = at < focus->len
                              ? (double)span_length(g_array_index(focus, struct span, at))
                              : series_ns;
        worth[marks[i].id] += 1 + FULL_WORTH * MIN(1, (double)marks[i].ns / whole_ns);
    }
}

static int by_worth(const void *a, const void *b, void *worth)
{
    double x = ((double *)worth)[*(const uint32_t *)a], y = ((double *)worth)[*(const uint32_t *)b];
    return (x < y) - (x > y);
}

// The calls (uint32_t) that have any worth, greatest first. No call is worth more than its caller,
// and the sort is stable, so its caller comes before it.
static GArray *rank_calls(const GArray *tree, const GPtrArray *all, const GArray *focus,
                          bool only_focus)
{
    g_autofree double *worth = g_new0(double, tree->len);
    for (guint i = 0; i < all->len; i++)
        add_worth(all->pdata[i], focus, only_focus, worth);
    add_to_callers(tree, worth);
    GArray *order = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t at = 1; at < tree->len; at++)
        if (worth[at] > 0)
            g_array_append_val(order, at);
    g_array_sort_with_data(order, by_worth, worth);
    return order;
}

// Whether each call is kept. The focus has the first claim on half of each limit.
static bool *choose(const struct recording *recording, const GArray *tree, const GPtrArray *all,
                    const GArray *focus, struct call_limits limits)
{
    bool *kept = g_new0(bool, tree->len);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    struct call_limits used = {0};
    for (size_t halves = 1; halves <= 2; halves++) {
        g_autoptr(GArray) order = rank_calls(tree, all, focus, halves == 1);
        for (size_t i = 0; i < order->len && used.calls < limits.calls * halves / 2; i++) {
            uint32_t at = g_array_index(order, uint32_t, i);
            uint32_t symbol_id = g_array_index(tree, struct call, at).symbol_id;
            size_t bytes = g_hash_table_contains(named, GUINT_TO_POINTER(symbol_id))
                               ? 0
                               : strlen(charge_symbol_name(recording, symbol_id));
            if (used.name_bytes + bytes > limits.name_bytes * halves / 2)
                break;
            g_hash_table_add(named, GUINT_TO_POINTER(symbol_id));
            used.name_bytes += bytes;
            used.calls += !kept[at];
            kept[at] = true;
        }
    }
    return kept;
}

// The greatest share of a graph's time that a call has and is not kept.
static double share_left_out(const GArray *tree, const GPtrArray *all, const bool *kept)
{
    double most = 0;
    for (uint32_t graph = 0, done = 0; done < all->len; graph++) {
        g_autofree double *ns = g_new0(double, tree->len);
        for (guint i = 0; i < all->len; i++) {
            const struct mark_series *series = all->pdata[i];
            const struct mark *marks = (const struct mark *)series->marks->data;
            done += series->graph == graph;
            for (size_t n = 0; series->graph == graph && n < series->marks->len; n++)
                ns[marks[n].id] += (double)marks[n].ns;
        }
        add_to_callers(tree, ns);
        for (size_t at = 1; at < tree->len && ns[0] > 0; at++)
            most = kept[at] ? most : MAX(most, ns[at] / ns[0]);
    }
    return most;
}

// `places` is by id. CHARGE_ ids have the places that whole_tree gives them.
static void renumber(GPtrArray *all, const uint32_t *places)
{
    for (guint i = 0; i < all->len; i++) {
        const GArray *marks = ((struct mark_series *)all->pdata[i])->marks;
        for (size_t n = 0; n < marks->len; n++) {
            uint32_t *id = &g_array_index(marks, struct mark, n).id;
            *id = charge_name(*id) ? 1 + (CHARGE_UNATTRIBUTED - *id) : places[*id];
        }
    }
}

struct calls calls_new(const struct recording *recording, GPtrArray *all, const GArray *focus,
                       struct call_limits limits)
{
    g_autofree uint32_t *call_of = g_new(uint32_t, recording->stack_count);
    g_autoptr(GArray) tree = whole_tree(recording, call_of);
    renumber(all, call_of);
    g_autofree bool *kept = choose(recording, tree, all, focus, limits);

    struct calls calls = {g_array_new(false, true, sizeof(struct call)),
                          share_left_out(tree, all, kept)};
    g_array_set_size(calls.list, 1);
    g_autofree uint32_t *kept_as = g_new0(uint32_t, tree->len);
    for (size_t at = 1; at < tree->len; at++) {
        struct call call = g_array_index(tree, struct call, at);
        call.parent = kept_as[call.parent];
        kept_as[at] = kept[at] ? calls.list->len : call.parent;
        if (kept[at])
            g_array_append_val(calls.list, call);
    }
    renumber(all, kept_as);
    return calls;
}
