#include "analyzers/pictures/focus.h"

#include "analyzers/ranges.h"

static int64_t end_of(struct span item)
{
    return MAX(item.end_ns, item.start_ns + 1);
}

// `times` is of int64_t, rising.
static size_t count_before(const GArray *times, int64_t time_ns)
{
    return TIMES_SEEK((const int64_t *)times->data, times->len, time_ns);
}

GArray *focus_choose(const GArray *landmarks, const GArray *items, size_t budget)
{
    g_autoptr(GArray) starts = g_array_sized_new(false, false, sizeof(int64_t), items->len);
    g_autoptr(GArray) ends = g_array_sized_new(false, false, sizeof(int64_t), items->len);
    for (size_t i = 0; i < items->len; i++) {
        struct span item = g_array_index(items, struct span, i);
        g_array_append_val(starts, item.start_ns);
        g_array_append_vals(ends, &(int64_t){end_of(item)}, 1);
    }
    g_array_sort(starts, time_compare);
    g_array_sort(ends, time_compare);

    GArray *focus = spans_new();
    for (size_t i = 0; i < landmarks->len; i++) {
        g_autoptr(GArray) fresh = spans_new();
        ranges_gaps(focus, focus_around(g_array_index(landmarks, struct span, i)), fresh);
        size_t cost = 0;
        for (size_t n = 0; n < fresh->len; n++) {
            struct span part = g_array_index(fresh, struct span, n);
            cost += count_before(starts, part.end_ns) - count_before(ends, part.start_ns + 1);
        }
        if (cost > budget)
            continue;
        budget -= cost;
        g_array_append_vals(focus, fresh->data, fresh->len);
        spans_unite(focus);
    }
    return focus;
}

size_t focus_find(const GArray *focus, struct span item)
{
    size_t at = ranges_seek(focus, item.start_ns);
    bool touches = at < focus->len && g_array_index(focus, struct span, at).start_ns < end_of(item);
    return touches ? at : focus->len;
}
