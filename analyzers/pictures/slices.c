#include "analyzers/pictures/slices.h"

#include "analyzers/pictures/focus.h"

// A landmark itself is cut into at least this many.
#define LANDMARK_SLICES 128

static void add_edge(GArray *edges, struct span whole, int64_t time_ns)
{
    if (whole.start_ns <= time_ns && time_ns <= whole.end_ns)
        g_array_append_val(edges, time_ns);
}

static void put_in_order(GArray *edges)
{
    g_array_sort(edges, time_compare);
    int64_t *all = (int64_t *)edges->data;
    size_t count = 1;
    for (size_t i = 1; i < edges->len; i++)
        if (all[i] != all[count - 1])
            all[count++] = all[i];
    g_array_set_size(edges, count);
}

GArray *slices_even(struct span whole, size_t count, const GArray *landmarks)
{
    GArray *edges = g_array_new(false, false, sizeof(int64_t));
    for (size_t i = 0; i <= count; i++)
        add_edge(edges, whole,
                 whole.start_ns + (int64_t)((__int128)span_length(whole) * i / count));
    for (size_t i = 0; i < landmarks->len; i++) {
        add_edge(edges, whole, g_array_index(landmarks, struct span, i).start_ns);
        add_edge(edges, whole, g_array_index(landmarks, struct span, i).end_ns);
    }
    put_in_order(edges);
    return edges;
}

int64_t slices_step_ns(struct span landmark)
{
    return INT64_C(1) << (g_bit_storage(span_length(landmark) / LANDMARK_SLICES) - 1);
}

GArray *slices_focused(struct span whole, size_t count, const GArray *landmarks)
{
    GArray *edges = slices_even(whole, count, landmarks);
    for (size_t i = 0; i < landmarks->len; i++) {
        struct span landmark = span_clip(g_array_index(landmarks, struct span, i), whole);
        struct span around = focus_around(landmark);
        int64_t step_ns = slices_step_ns(landmark);
        for (int64_t time_ns = around.start_ns / step_ns * step_ns; time_ns < around.end_ns;
             time_ns += step_ns)
            add_edge(edges, whole, time_ns);
    }
    put_in_order(edges);
    return edges;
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
