// Searches in a GArray whose elements begin with start_ns and end_ns, and are sorted and disjoint:
// a set of spans, a lane's segments.
#pragma once

#include "schema/span.h"

// In any array that is sorted by `compare`: how many elements come before `key`. O(log n).
size_t sorted_seek(const void *all, size_t count, size_t bytes, const void *key,
                   GCompareFunc compare);
// The same in an array of structs that begin with a time, and are sorted by it.
#define TIMES_SEEK(all, count, time_ns)                                                            \
    sorted_seek(all, count, sizeof *(all), &(int64_t){time_ns}, time_compare)

// The first element that ends after `time_ns`, or their count. O(log n).
size_t ranges_seek(const GArray *ranges, int64_t time_ns);

// Whether one of them holds `time_ns`. O(log n).
bool ranges_contain(const GArray *ranges, int64_t time_ns);

// How much of `span` they cover. Linear in those that touch it, after a search.
int64_t ranges_overlap(const GArray *ranges, struct span span);

// The same in a set, for spans that come in order. `*next` moves on through it, from at most what
// ranges_seek gives for the first.
int64_t ranges_overlap_in_turn(const GArray *set, size_t *next, struct span span);

// Appends to the set `parts` what they leave of `span`, likewise.
void ranges_gaps(const GArray *ranges, struct span span, GArray *parts);

// The first of the longest; an empty span if there is none. They may be in any order. Linear.
struct span ranges_longest(const GArray *ranges);
