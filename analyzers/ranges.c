#include "analyzers/ranges.h"

static struct span range_at(const GArray *ranges, size_t bytes, size_t i)
{
    struct span range;
    memcpy(&range, ranges->data + i * bytes, sizeof range);
    return range;
}

size_t sorted_seek(const void *all, size_t count, size_t bytes, const void *key,
                   GCompareFunc compare)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare((const char *)all + middle * bytes, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t ranges_seek(const GArray *ranges, int64_t time_ns)
{
    size_t bytes = g_array_get_element_size((GArray *)ranges), low = 0, high = ranges->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (range_at(ranges, bytes, middle).end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_contain(const GArray *ranges, int64_t time_ns)
{
    size_t i = ranges_seek(ranges, time_ns);
    return i < ranges->len &&
           range_at(ranges, g_array_get_element_size((GArray *)ranges), i).start_ns <= time_ns;
}

int64_t ranges_overlap(const GArray *ranges, struct span span)
{
    size_t bytes = g_array_get_element_size((GArray *)ranges);
    int64_t total_ns = 0;
    for (size_t i = ranges_seek(ranges, span.start_ns); i < ranges->len; i++) {
        struct span range = range_at(ranges, bytes, i);
        if (range.start_ns >= span.end_ns)
            break;
        total_ns += span_length(span_clip(range, span));
    }
    return total_ns;
}

int64_t ranges_overlap_in_turn(const GArray *set, size_t *next, struct span span)
{
    const struct span *all = (const struct span *)set->data;
    while (*next < set->len && all[*next].end_ns <= span.start_ns)
        ++*next;
    int64_t overlap_ns = 0;
    for (size_t i = *next; i < set->len && all[i].start_ns < span.end_ns; i++)
        overlap_ns += span_length(span_clip(all[i], span));
    return overlap_ns;
}

void ranges_gaps(const GArray *ranges, struct span span, GArray *parts)
{
    size_t bytes = g_array_get_element_size((GArray *)ranges);
    for (size_t i = ranges_seek(ranges, span.start_ns); i < ranges->len; i++) {
        struct span range = range_at(ranges, bytes, i);
        if (range.start_ns >= span.end_ns)
            break;
        if (range.start_ns > span.start_ns)
            g_array_append_vals(parts, &(struct span){span.start_ns, range.start_ns}, 1);
        span.start_ns = range.end_ns;
    }
    if (span.start_ns < span.end_ns)
        g_array_append_val(parts, span);
}

struct span ranges_longest(const GArray *ranges)
{
    size_t bytes = g_array_get_element_size((GArray *)ranges);
    struct span longest = {0};
    for (size_t i = 0; i < ranges->len; i++)
        if (span_length(range_at(ranges, bytes, i)) > span_length(longest))
            longest = range_at(ranges, bytes, i);
    return longest;
}
