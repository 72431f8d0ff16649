// The first layer of a lane has two front ends, one for each engine. Only that layer uses this.
#pragma once

#include "analyzers/timeline/layers.h"

// The thread's segments where `sources->switches` says, from its switch rows.
GArray *switches_segments(const struct layer_sources *sources, uint32_t thread_id,
                          struct span life);

// Those where `sources->long_waits` says, from its long_wait rows and its totals.
GArray *long_waits_segments(const struct layer_sources *sources, uint32_t thread_id,
                            struct span life);

// A new array: the parts of the `known` segments that lie in `sources->long_waits`, and between
// them the rest of the thread's totals, as `estimated` segments.
GArray *totals_fill(const struct layer_sources *sources, uint32_t thread_id, struct span life,
                    const GArray *known);

// Makes a segment a sleep at its stack. `row` is the sample that shows what it waits for, or -1.
void schedule_sleep(const struct layer_sources *sources, int64_t row, struct segment *segment);

// Makes it a wait for a CPU at its stack.
void schedule_queue(const struct layer_sources *sources, struct segment *segment);
