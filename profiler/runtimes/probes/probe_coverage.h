// The coverage of one process by probes and by the samples that stand in for them. Ranges that are
// still open at the end last as long as the process or the recording.
#pragma once

#include "profiler/runtimes/probes/plan.h"

struct probe_coverage {
    struct writer *writer;
    const struct process *process;
    GArray *ranges;
};

void probe_coverage_init(struct probe_coverage *self, struct writer *writer,
                         const struct process *process);
void probe_coverage_clear(struct probe_coverage *self);

// The plan's probes of one tier came on or went off. Times before the process began are its start.
void probe_coverage_toggle(struct probe_coverage *self, const struct probe_plan *plan,
                           enum tier tier, bool on, int64_t time_ns);
// Samples stand for `source` throughout the process's life.
void probe_coverage_add_sampled(struct probe_coverage *self, enum source source, int64_t period_ns);

// The rest is for pauses that have no row, and acts on the open ranges of probed pauses.

// Takes `span` out of them.
void probe_coverage_cut_pauses(struct probe_coverage *self, struct span span);
void probe_coverage_end_pauses(struct probe_coverage *self, int64_t time_ns);
// A pause of unknown length began at `time_ns`: those that hold that time become lower bounds.
void probe_coverage_doubt_pauses(struct probe_coverage *self, int64_t time_ns);
