#include "schema/span.h"

GArray *spans_new(void)
{
    return g_array_new(false, false, sizeof(struct span));
}

int time_compare(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

void spans_unite(GArray *spans)
{
    g_array_sort(spans, time_compare);
    struct span *all = (struct span *)spans->data;
    guint kept = 0;
    for (guint i = 0; i < spans->len; i++) {
        if (all[i].end_ns <= all[i].start_ns)
            continue;
        if (kept > 0 && all[i].start_ns <= all[kept - 1].end_ns)
            all[kept - 1].end_ns = MAX(all[kept - 1].end_ns, all[i].end_ns);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(spans, kept);
}

GArray *spans_intersect(const GArray *a, const GArray *b)
{
    GArray *both = spans_new();
    for (guint i = 0, j = 0; i < a->len && j < b->len;) {
        struct span left = g_array_index(a, struct span, i);
        struct span right = g_array_index(b, struct span, j);
        struct span shared = span_clip(left, right);
        if (shared.start_ns < shared.end_ns)
            g_array_append_val(both, shared);
        if (left.end_ns < right.end_ns)
            i++;
        else
            j++;
    }
    return both;
}

GArray *spans_subtract(const GArray *from, const GArray *holes)
{
    g_autoptr(GArray) between = spans_new();
    struct span gap = SPAN_ALL;
    for (guint i = 0; i < holes->len; i++) {
        struct span hole = g_array_index(holes, struct span, i);
        gap.end_ns = hole.start_ns;
        g_array_append_val(between, gap);
        gap = (struct span){hole.end_ns, INT64_MAX};
    }
    g_array_append_val(between, gap);
    return spans_intersect(from, between);
}

int64_t spans_length(const GArray *spans)
{
    int64_t total_ns = 0;
    for (guint i = 0; i < spans->len; i++)
        total_ns += span_length(g_array_index(spans, struct span, i));
    return total_ns;
}
