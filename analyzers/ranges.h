// Searches in a GArray whose elements begin with start_ns and end_ns, and are sorted and disjoint:
// a set of spans, a lane's segments.
#pragma once

#include "schema/span.h"

// The first element that ends after `time_ns`, or their count. O(log n).
size_t ranges_seek(const GArray *ranges, int64_t time_ns);

// Whether one of them holds `time_ns`. O(log n).
bool ranges_contain(const GArray *ranges, int64_t time_ns);

// How much of `span` they cover. Linear in those that touch it, after a search.
int64_t ranges_overlap(const GArray *ranges, struct span span);

// Appends to the set `parts` what they leave of `span`, likewise.
void ranges_gaps(const GArray *ranges, struct span span, GArray *parts);
