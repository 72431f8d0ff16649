#include "analyzers/pictures/slices.h"

// A landmark is shown with its own length on either side, in at least this many slices.
#define LEAST_FOCUS_SLICES 24
#define FOCUS_SHARE 16

static void add_edge(GHashTable *edges, struct span whole, int64_t time_ns)
{
    if (whole.start_ns <= time_ns && time_ns <= whole.end_ns)
        g_hash_table_add(edges, g_memdup2(&time_ns, sizeof time_ns));
}

static GHashTable *even_edges(struct span whole, size_t count, const GArray *landmarks)
{
    GHashTable *edges = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (size_t i = 0; i <= count; i++)
        add_edge(edges, whole,
                 whole.start_ns + (int64_t)((__int128)span_length(whole) * i / count));
    for (size_t i = 0; i < landmarks->len; i++) {
        add_edge(edges, whole, g_array_index(landmarks, struct span, i).start_ns);
        add_edge(edges, whole, g_array_index(landmarks, struct span, i).end_ns);
    }
    return edges;
}

static GArray *in_order(GHashTable *edges)
{
    GArray *result = g_array_sized_new(false, false, sizeof(int64_t), g_hash_table_size(edges));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, edges);
    for (void *edge; g_hash_table_iter_next(&iterator, &edge, NULL);)
        g_array_append_vals(result, edge, 1);
    g_array_sort(result, time_compare);
    return result;
}

GArray *slices_even(struct span whole, size_t count, const GArray *landmarks)
{
    g_autoptr(GHashTable) edges = even_edges(whole, count, landmarks);
    return in_order(edges);
}

GArray *slices_focused(struct span whole, size_t count, const GArray *landmarks)
{
    g_autoptr(GHashTable) edges = even_edges(whole, count, landmarks);
    size_t limit = g_hash_table_size(edges) + count;
    int64_t each = MAX(LEAST_FOCUS_SLICES, count / FOCUS_SHARE);
    for (size_t i = 0; i < landmarks->len && g_hash_table_size(edges) < limit; i++) {
        struct span landmark = span_clip(g_array_index(landmarks, struct span, i), whole);
        int64_t length_ns = span_length(landmark);
        // Steps that are powers of two fall on the same edges where landmarks lie together.
        int64_t step_ns = INT64_C(1) << (g_bit_storage(length_ns / (each / 3)) - 1);
        if (length_ns == 0 || step_ns >= span_length(whole) / (int64_t)count)
            continue;
        for (int64_t time_ns = (landmark.start_ns - length_ns) / step_ns * step_ns;
             time_ns < landmark.end_ns + length_ns; time_ns += step_ns)
            add_edge(edges, whole, time_ns);
    }
    return in_order(edges);
}

size_t slices_find(const GArray *edges, int64_t time_ns)
{
    size_t low = 0, high = edges->len - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(g_array_index(edges, int64_t, middle) <= time_ns ? &low : &high) = middle;
    }
    return low;
}
