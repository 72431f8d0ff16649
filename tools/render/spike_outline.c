#include "tools/render/spike_outline.h"

#include "analyzers/tally.h"

#define BAR_PIECES 1000
#define MOST_PARTS 6
#define LEAST_PART_SHARE 0.01

static struct span span_of(const json_t *value)
{
    return (struct span){member_integer(value, "start_ns"), member_integer(value, "end_ns")};
}

static json_t *bar_json(const json_t *path, struct span span)
{
    json_t *bar = json_array(), *run = NULL;
    for (size_t i = 0, at = 0; i < BAR_PIECES && at < json_array_size(path); i++) {
        int64_t time_ns = span.start_ns + (int64_t)((i + 0.5) / BAR_PIECES * span_length(span));
        while (at + 1 < json_array_size(path) &&
               span_of(json_array_get(path, at)).end_ns <= time_ns)
            at++;
        json_t *state = json_object_get(json_array_get(path, at), "state");
        if (!json_equal(state, json_array_get(run, 0)))
            json_array_append_new(bar, run = json_pack("[O i]", state, 0));
        json_integer_set(json_array_get(run, 1), json_integer_value(json_array_get(run, 1)) + 1);
    }
    return bar;
}

static json_t *parts_json(const json_t *path, struct span span)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Tally) times = tally_new(); // by the place of the first step that is alike
    size_t i;
    const json_t *step;
    json_array_foreach (path, i, step) {
        char *key = g_strdup_printf("%" G_GINT64_FORMAT "\n%s\n%s\n%s", member_integer(step, "tid"),
                                    member_text(step, "state") ?: "", member_text(step, "on") ?: "",
                                    member_text(step, "where") ?: "");
        void *first = g_hash_table_contains(firsts, key) ? g_hash_table_lookup(firsts, key)
                                                         : GSIZE_TO_POINTER(i);
        g_hash_table_insert(firsts, key, first);
        tally_add(times, GPOINTER_TO_UINT(first), span_length(span_of(step)));
    }
    g_autoptr(GArray) shares = tally_shares(times);
    json_t *parts = json_array();
    for (i = 0; i < MIN(shares->len, MOST_PARTS); i++) {
        struct share share = g_array_index(shares, struct share, i);
        if (i > 0 && share.ns < LEAST_PART_SHARE * span_length(span))
            break;
        json_t *part = json_copy(json_array_get(path, share.id));
        json_object_set_new(part, "ns", json_integer(share.ns));
        json_array_append_new(parts, part);
    }
    return parts;
}

json_t *spike_outline(const json_t *spike)
{
    const json_t *path = json_object_get(spike, "path");
    json_t *outline = json_copy((json_t *)spike);
    json_object_set_new(outline, "bar", bar_json(path, span_of(spike)));
    json_object_set_new(outline, "parts", parts_json(path, span_of(spike)));
    json_object_del(outline, "path");
    return outline;
}
