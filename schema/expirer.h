// Keeps a flight recording bounded. Each step is one transaction on a writer that has just
// committed, and may fail with STALL_ERROR_BUSY, having changed nothing. The thread that saves the
// writer may take the steps.
#pragma once

#include "schema/writer.h"

struct expirer;

struct expirer *expirer_new(struct writer *writer);
void expirer_free(struct expirer *expirer);

// Keeps the detail of `span` for good, as far as it has not expired. Returns the time that this
// adds to what is kept.
int64_t expirer_pin(struct expirer *expirer, struct span span);

// Keeps the detail of the set `spans` likewise, but only until a later call leaves them out. What
// was kept in one piece with a span goes with it, once none of that is pinned or held.
void expirer_hold(struct expirer *expirer, const GArray *spans);

// Drops the detail from before `cut_ns` that is not pinned, with the threads and child processes
// that lived only then. A thread that sleeps through the cut has its state and stack stated again
// there. Takes time in proportion to the detail that is not pinned.
bool expirer_cut(struct expirer *expirer, int64_t cut_ns, GError **error);

// Merges readings in expired time: to one a second, and one in 2^k seconds once they are 100 times
// that old. A counter keeps its last value, and a gauge its mean.
bool expirer_thin(struct expirer *expirer, int64_t now_ns, GError **error);

// Call it each time that the dictionary has forgotten, on the thread that puts rows.
void expirer_mark(struct expirer *expirer);

// Deletes the dictionary's rows that nothing uses and that were forgotten at the mark before
// the last, so that no id can still be on its way here.
bool expirer_sweep(struct expirer *expirer, GError **error);
