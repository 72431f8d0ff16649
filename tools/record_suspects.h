// Sifts a live recording's rows for those long enough to be part of a spike, so that the analysis
// that can tell need not run without reason. Pure.
//
// Most such rows are of threads that wait for work. So one is cleared once an analysis has found no
// spike at its time, and after that its like is in no hurry unless it is twice as long.
#pragma once

#include "schema/rows.h"
#include "schema/span.h"

// Some rows are written a while after their time, as when a runtime sends its events in batches.
#define SETTLE_NS (500 * NS_PER_MS)
// A spike that goes on is told from this length.
#define HANG_NS (1500 * NS_PER_MS)

struct suspects;

struct suspects *suspects_new(void);
void suspects_free(struct suspects *suspects);

// A callback for writer_on_row. O(1).
void suspects_add(void *suspects, enum table_id table, const void *row);

// The latest end of any long row, cleared or not; INT64_MIN if there was none.
int64_t suspects_latest_ns(const struct suspects *suspects);

// When the first that is not cleared has settled, or has become a hang; INT64_MAX if there is none.
int64_t suspects_due_ns(const struct suspects *suspects);

// Takes the result of an analysis up to `now_ns`: the set of spans in which it found spikes.
void suspects_judge(struct suspects *suspects, int64_t now_ns, const GArray *spikes);
