// One thread's waits for a CPU, and which of them are felt: see analyzers/timeline/backlog.h.
#pragma once

#include "analyzers/timeline/timeline.h"

// Whether the segment is a wait for a CPU that keeps work waiting, for longer than waking takes.
bool segment_is_queued(const struct segment *segment);

struct felt {
    GHashTable *waits; // a set of struct segment, without those that lie in a pause
    GArray *spans;     // in no order, the times of those in which the recorder may have had the CPU
    struct tally *rivals; // as in struct stalls
};

// Adds the lane's felt waits, but for those behind the recorder or the analysis's own threads.
// Linear.
void queued_find_felt(const struct analysis *analysis, const struct lane *lane,
                      const struct felt *felt);

// What the polls say of a thread in the time that has no switches.
struct polled {
    int64_t ran_ns, queued_ns, felt_ns;
    int64_t cpu_ns; // in all its polls, that time or not
};

// It appends the polls that have felt waits to `spans`. Linear.
struct polled queued_by_polls(struct analysis *analysis, uint32_t thread_id, GArray *spans);

// The share of a poll that has no switches; 0 if it only brushes such time.
double share_without_switches(const struct timeline *timeline, struct span poll);
