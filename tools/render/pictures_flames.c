#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/slices.h"
#include "tools/render/bands.h"
#include "tools/render/pictures.h"

#define EVEN_SLICES 200

static json_t *graphs_json(const struct recording *recording, const struct flames *flames)
{
    json_t *graphs = json_array();
    for (size_t i = 0; i < flames->graphs->len; i++) {
        struct flame_graph graph = g_array_index(flames->graphs, struct flame_graph, i);
        g_autofree char *lock = graph.convoy ? bands_lock_name(recording, graph.convoy) : NULL;
        json_array_append_new(graphs, json_pack("{ss so*}", "name", graph.name, "lock",
                                                lock ? value_text(lock) : NULL));
    }
    return graphs;
}

static json_t *tree_json(const struct recording *recording, const struct flames *flames)
{
    const GArray *calls = flames->calls.list;
    json_t *parents = json_pack("[n]"), *symbols = json_pack("[n]"), *names = json_array();
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); // symbol id -> its index in names
    for (size_t i = 1; i < calls->len; i++) {
        struct call call = g_array_index(calls, struct call, i);
        void *place;
        if (!g_hash_table_lookup_extended(places, GUINT_TO_POINTER(call.symbol_id), NULL, &place)) {
            place = GSIZE_TO_POINTER(json_array_size(names));
            g_hash_table_insert(places, GUINT_TO_POINTER(call.symbol_id), place);
            json_array_append_new(names, value_text(charge_symbol_name(recording, call.symbol_id)));
        }
        json_array_append_new(parents, json_integer(call.parent));
        json_array_append_new(symbols, json_integer(GPOINTER_TO_SIZE(place)));
    }
    return json_pack("{so so so sf so}", "names", names, "parents", parents, "symbols", symbols,
                     "least_share", flames->calls.least_share, "graphs",
                     graphs_json(recording, flames));
}

static json_t *marks_json(const GArray *marks)
{
    json_t *numbers = json_array();
    int64_t last_start_ns = 0, last_excess_ns = 0;
    for (size_t i = 0; i < marks->len; i++) {
        const struct mark *mark = &g_array_index(marks, struct mark, i);
        int64_t excess_ns = mark->ns - span_length(mark->span);
        const int64_t four[] = {mark->span.start_ns - last_start_ns, span_length(mark->span),
                                mark->id, excess_ns - last_excess_ns};
        for (size_t n = 0; n < G_N_ELEMENTS(four); n++)
            json_array_append_new(numbers, json_integer(four[n]));
        last_start_ns = mark->span.start_ns;
        last_excess_ns = excess_ns;
    }
    return numbers;
}

json_t *pictures_flame_marks(const struct recording *recording, const struct flames *flames)
{
    json_t *value = tree_json(recording, flames), *focus = json_array();
    const json_t *graphs = json_object_get(value, "graphs");
    for (size_t i = 0; i < json_array_size(graphs); i++)
        json_object_set_new(json_array_get(graphs, i), "series", json_array());
    for (guint i = 0; i < flames->series->len; i++) {
        const struct mark_series *series = flames->series->pdata[i];
        json_array_append_new(
            json_object_get(json_array_get(graphs, series->graph), "series"),
            json_pack("{so so sb so}", "pid",
                      value_integer(
                          series->process_id ? recording->processes[series->process_id].pid : NONE),
                      "thread", value_integer(series->thread_id ?: NONE), "thinned",
                      series->thinned, "marks", marks_json(series->marks)));
    }
    for (size_t i = 0; i < flames->focus->len; i++) {
        struct span span = g_array_index(flames->focus, struct span, i);
        json_array_append_new(focus, json_pack("{so so}", "start_ns", value_integer(span.start_ns),
                                               "end_ns", value_integer(span.end_ns)));
    }
    json_object_set_new(value, "focus", focus);
    return value;
}

// `slices` has a tally by call for each. An instant goes to the nearest.
static void spread_mark(const struct mark *mark, const GArray *edges, GPtrArray *slices)
{
    size_t slice = slices_find(edges, mark->span.start_ns);
    int64_t length_ns = span_length(mark->span);
    if (length_ns == 0) {
        tally_add(slices->pdata[slice], mark->id, mark->ns);
        return;
    }
    for (; slice < slices->len; slice++) {
        struct span part = span_clip(mark->span, slices_at(edges, slice));
        if (span_length(part) == 0)
            break;
        // As a difference of running totals, so that rounding loses nothing.
        __int128 before = (__int128)mark->ns * (part.start_ns - mark->span.start_ns) / length_ns;
        __int128 after = (__int128)mark->ns * (part.end_ns - mark->span.start_ns) / length_ns;
        tally_add(slices->pdata[slice], mark->id, (int64_t)(after - before));
    }
}

// For each slice, [call, ns, call, ns...].
static json_t *slices_json(const struct flames *flames, uint32_t graph, const GArray *edges)
{
    g_autoptr(GPtrArray) slices = g_ptr_array_new_with_free_func((GDestroyNotify)tally_free);
    while (slices->len + 1 < edges->len)
        g_ptr_array_add(slices, tally_new());
    for (guint i = 0; i < flames->series->len; i++) {
        const struct mark_series *series = flames->series->pdata[i];
        for (size_t n = 0; series->graph == graph && n < series->marks->len; n++)
            spread_mark(&g_array_index(series->marks, struct mark, n), edges, slices);
    }
    json_t *list = json_array();
    for (size_t slice = 0; slice < slices->len; slice++) {
        g_autoptr(GArray) shares = tally_shares(slices->pdata[slice]);
        json_t *pairs = json_array();
        for (size_t i = 0; i < shares->len; i++) {
            json_array_append_new(pairs, json_integer(g_array_index(shares, struct share, i).id));
            json_array_append_new(pairs, json_integer(g_array_index(shares, struct share, i).ns));
        }
        json_array_append_new(list, pairs);
    }
    return list;
}

json_t *pictures_flame_slices(const struct recording *recording, const struct flames *flames,
                              struct span span, const GArray *landmarks)
{
    // A recording without times has one slice, and gives no edges.
    bool timed = span_length(span) > 0, thinned = false;
    g_autoptr(GArray) edges =
        slices_even(timed ? span : (struct span){0, 1}, EVEN_SLICES, landmarks);
    json_t *value = tree_json(recording, flames), *edges_ns = json_array();
    const json_t *graphs = json_object_get(value, "graphs");
    for (size_t i = 0; i < json_array_size(graphs); i++)
        json_object_set_new(json_array_get(graphs, i), "slices", slices_json(flames, i, edges));
    for (size_t i = 0; timed && i < edges->len; i++)
        json_array_append_new(edges_ns, json_integer(g_array_index(edges, int64_t, i)));
    for (guint i = 0; i < flames->series->len; i++)
        thinned |= ((const struct mark_series *)flames->series->pdata[i])->thinned;
    json_object_update_new(value, json_pack("{so sb}", "edges_ns", edges_ns, "thinned", thinned));
    return value;
}
