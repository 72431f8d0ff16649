#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/flames.h"
#include "analyzers/pictures/slices.h"
#include "analyzers/profile.h"
#include "analyzers/service.h"
#include "tools/render/bands.h"
#include "tools/render/pictures.h"

#define EVEN_SLICES 200
#define MOST_CONVOYS 3

// About 4 MB of compact JSON at most.
static const struct flames_limits limits = {.shares = 160000, .calls = 60000, .name_bytes = 800000};

struct graphs {
    struct analysis *analysis;
    const GArray *edges;
    GPtrArray *inputs; // struct flame_input *
    json_t *list;      // an object for each input
};

// Takes over `about`, the graph's JSON without its slices.
static struct flame_input *add_graph(struct graphs *graphs, json_t *about)
{
    struct flame_input *input = flame_input_new(graphs->edges);
    g_ptr_array_add(graphs->inputs, input);
    json_array_append_new(graphs->list, about);
    return input;
}

static void add_cpu(struct graphs *graphs)
{
    const struct analysis *analysis = graphs->analysis;
    const struct recording *recording = analysis->recording;
    const struct cpu_profile *profile = cpu_profile_of(graphs->analysis);
    struct flame_input *input =
        add_graph(graphs, json_pack("{ss}", "name", profile->in_ns ? "cpu" : "events"));
    for (size_t i = 0; i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (profile->events[sample->event_id] &&
            analysis_admits(analysis, recording->threads[sample->thread_id].process_id))
            flame_input_add(input, (struct span){sample->time_ns, sample->time_ns}, sample->weight,
                            sample->stack_id);
    }
}

static void add_sleeps(struct graphs *graphs)
{
    const struct timeline *timeline = timeline_of(graphs->analysis);
    struct flame_input *input = add_graph(graphs, json_pack("{ss}", "name", "asleep"));
    for (size_t lane = 0; lane < timeline->lane_count; lane++) {
        const GArray *segments = timeline->lanes[lane].segments;
        for (size_t i = 0; i < segments->len; i++) {
            const struct segment *segment = &g_array_index(segments, struct segment, i);
            if (segment->activity == ACTIVITY_ASLEEP)
                flame_input_add(input, segment_span(segment), span_length(segment_span(segment)),
                                segment->stack_id);
        }
    }
}

static void add_pauses(struct graphs *graphs)
{
    struct flame_input *input = add_graph(graphs, json_pack("{ss}", "name", "pauses"));
    for (size_t slice = 0; slice + 1 < graphs->edges->len; slice++) {
        struct span span = slices_at(graphs->edges, slice);
        g_autoptr(Tally) charges = attribution_charges(graphs->analysis, span);
        g_autoptr(GArray) shares = tally_shares(charges);
        for (size_t i = 0; i < shares->len; i++)
            flame_input_add(input, span, g_array_index(shares, struct share, i).ns,
                            g_array_index(shares, struct share, i).id);
    }
}

static void add_lock_times(struct graphs *graphs, json_t *about, const GArray *times)
{
    struct flame_input *input = add_graph(graphs, about);
    for (size_t i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        struct span span = {time->start_ns, time->end_ns};
        flame_input_add(input, span, span_length(span),
                        stack_in_user_space(graphs->analysis->recording, time->stack_id));
    }
}

static void add_convoys(struct graphs *graphs)
{
    const GArray *convoys = convoys_of(graphs->analysis);
    for (size_t i = 0; i < MIN(convoys->len, MOST_CONVOYS); i++) {
        const struct convoy *convoy = &g_array_index(convoys, struct convoy, i);
        g_autofree char *lock = bands_lock_name(graphs->analysis->recording, convoy);
        add_lock_times(graphs, json_pack("{ss so}", "name", "waiters", "lock", value_text(lock)),
                       convoy->waits);
        add_lock_times(
            graphs,
            json_pack("{ss so}", "name",
                      convoy->holder_evidence == HOLDER_LIKELY ? "likely-holders" : "holders",
                      "lock", value_text(lock)),
            convoy->holds);
    }
}

// For each slice, [call, ns, call, ns...]. NULL if the graph has no time at all.
static json_t *slices_json(const GPtrArray *slices)
{
    g_autoptr(json_t) list = json_array();
    bool any = false;
    for (size_t slice = 0; slice < slices->len; slice++) {
        const GArray *shares = slices->pdata[slice];
        json_t *pairs = json_array();
        for (size_t i = 0; i < shares->len; i++) {
            json_array_append_new(pairs, json_integer(g_array_index(shares, struct share, i).id));
            json_array_append_new(pairs, json_integer(g_array_index(shares, struct share, i).ns));
        }
        json_array_append_new(list, pairs);
        any |= shares->len > 0;
    }
    return any ? g_steal_pointer(&list) : NULL;
}

static json_t *tree_json(const struct recording *recording, const GArray *calls)
{
    json_t *parents = json_pack("[n]"), *symbols = json_pack("[n]"), *names = json_array();
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); // symbol id -> its index in names
    for (size_t i = 1; i < calls->len; i++) {
        struct flame_call call = g_array_index(calls, struct flame_call, i);
        void *place;
        if (!g_hash_table_lookup_extended(places, GUINT_TO_POINTER(call.symbol_id), NULL, &place)) {
            place = GSIZE_TO_POINTER(json_array_size(names));
            g_hash_table_insert(places, GUINT_TO_POINTER(call.symbol_id), place);
            json_array_append_new(names, value_text(charge_symbol_name(recording, call.symbol_id)));
        }
        json_array_append_new(parents, json_integer(call.parent));
        json_array_append_new(symbols, json_integer(GPOINTER_TO_SIZE(place)));
    }
    return json_pack("{so so so}", "names", names, "parents", parents, "symbols", symbols);
}

json_t *pictures_flames(struct analysis *analysis, const GArray *landmarks)
{
    analysis = analysis->service->subject;
    if (analysis->recording->stack_count == 1) // only the placeholder, as in a log
        return json_null();
    // A recording without times has one slice, and gives no edges.
    struct span span = timeline_of(analysis)->span;
    bool timed = span_length(span) > 0;
    g_autoptr(GArray) edges =
        slices_even(timed ? span : (struct span){0, 1}, EVEN_SLICES, landmarks);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)flame_input_free);
    g_autoptr(json_t) list = json_array();
    struct graphs graphs = {analysis, edges, inputs, list};
    add_cpu(&graphs);
    add_sleeps(&graphs);
    add_pauses(&graphs);
    add_convoys(&graphs);

    g_autoptr(Flames) flames = flames_new(analysis->recording, inputs, limits);
    for (size_t i = inputs->len; i-- > 0;) {
        json_t *slices = slices_json(flames->graphs->pdata[i]);
        if (slices)
            json_object_set_new(json_array_get(list, i), "slices", slices);
        else
            json_array_remove(list, i);
    }
    if (json_array_size(list) == 0)
        return json_null();

    json_t *edges_ns = json_array();
    for (size_t i = 0; timed && i < edges->len; i++)
        json_array_append_new(edges_ns, json_integer(g_array_index(edges, int64_t, i)));
    json_t *value = tree_json(analysis->recording, flames->calls);
    json_object_update_new(value, json_pack("{so sf sO}", "edges_ns", edges_ns, "least_share",
                                            flames->least_share, "graphs", list));
    return value;
}
