#include "profiler/sources/tid_filter.h"

// The kernel's limit for pid_max.
#define LAST_TID (4 * 1024 * 1024)

static int compare_tids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static pid_t gap_after(const struct tid_range *range)
{
    return range[1].first - range[0].last;
}

// Ranges come in order of `first`. When there is no room, the narrowest gap is closed.
static void admit(struct tid_filter *filter, struct tid_range range)
{
    struct tid_range *ranges = filter->ranges;
    if (filter->count && range.first <= ranges[filter->count - 1].last + 1) {
        ranges[filter->count - 1].last = MAX(ranges[filter->count - 1].last, range.last);
        return;
    }
    if (filter->count == TID_FILTER_RANGES) {
        size_t narrowest = 0, end = filter->count - 1;
        for (size_t i = 1; i < end; i++)
            if (gap_after(&ranges[i]) < gap_after(&ranges[narrowest]))
                narrowest = i;
        if (range.first - ranges[end].last <= gap_after(&ranges[narrowest])) {
            ranges[end].last = range.last;
            return;
        }
        ranges[narrowest + 1].first = ranges[narrowest].first;
        memmove(&ranges[narrowest], &ranges[narrowest + 1], (end - narrowest) * sizeof *ranges);
        filter->count--;
    }
    ranges[filter->count++] = range;
}

struct tid_filter tid_filter_of(GArray *tids, pid_t last_given)
{
    g_array_sort(tids, compare_tids);
    struct tid_filter filter = {0};
    for (size_t i = 0; i < tids->len && g_array_index(tids, pid_t, i) <= last_given; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        admit(&filter, (struct tid_range){tid, tid});
    }
    admit(&filter, (struct tid_range){last_given + 1, LAST_TID});
    return filter;
}

bool tid_filter_admits(const struct tid_filter *filter, pid_t tid)
{
    for (size_t i = 0; i < filter->count; i++)
        if (filter->ranges[i].first <= tid && tid <= filter->ranges[i].last)
            return true;
    return false;
}

char *tid_filter_text(const struct tid_filter *filter)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < filter->count; i++)
        g_string_append_printf(text, "%s(pid >= %d && pid <= %d)", i ? " || " : "",
                               filter->ranges[i].first, filter->ranges[i].last);
    return g_string_free(text, false);
}
