// Ranges of time, and sets of them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

// Half-open: [start_ns, end_ns). Empty when end_ns <= start_ns.
struct span {
    int64_t start_ns, end_ns;
};

#define SPAN_ALL ((struct span){INT64_MIN, INT64_MAX})

// 0 for an empty span.
static inline int64_t span_length(struct span span)
{
    return span.end_ns > span.start_ns ? span.end_ns - span.start_ns : 0;
}

// The part that lies in both; it may be empty.
static inline struct span span_clip(struct span a, struct span b)
{
    return (struct span){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)};
}

// The least that holds both.
static inline struct span span_hull(struct span a, struct span b)
{
    return (struct span){MIN(a.start_ns, b.start_ns), MAX(a.end_ns, b.end_ns)};
}

static inline bool span_contains(struct span span, int64_t time_ns)
{
    return span.start_ns <= time_ns && time_ns < span.end_ns;
}

// For qsort and g_array_sort: orders int64_t values, or structs that begin with one, as spans do.
int time_compare(const void *left, const void *right);

// A set is a GArray of struct span that are sorted, not empty, and neither overlap nor touch.
GArray *spans_new(void);
// Makes a set of any spans, in place. O(n log n).
void spans_unite(GArray *spans);
// These take sets and return a new one. O(n + m).
GArray *spans_intersect(const GArray *a, const GArray *b);
GArray *spans_subtract(const GArray *from, const GArray *holes);
int64_t spans_length(const GArray *spans);
