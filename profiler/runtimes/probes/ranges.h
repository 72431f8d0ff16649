// The coverage of one process by probes and by the samples that stand in for them. Ranges that are
// still open at the end last as long as the process or the recording.
#pragma once

#include "profiler/runtimes/probes/plan.h"

struct ranges {
    struct writer *writer;
    const struct process *process;
    GArray *all;
};

void ranges_init(struct ranges *ranges, struct writer *writer, const struct process *process);
void ranges_clear(struct ranges *ranges);

// The plan's probes of one tier came on or went off. Times before the process began are its start.
void ranges_toggle(struct ranges *ranges, const struct probe_plan *plan, enum tier tier, bool on,
                   int64_t time_ns);
// Samples stand for `source` throughout the process's life.
void ranges_cover_sampled(struct ranges *ranges, enum source source, int64_t period_ns);

// The open ranges of probed pauses begin only at `time_ns`, or end then.
void ranges_postpone_pauses(struct ranges *ranges, int64_t time_ns);
void ranges_end_pauses(struct ranges *ranges, int64_t time_ns);
