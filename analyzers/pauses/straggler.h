// Finds the thread that a pause had to wait for. docs/pauses.md has the rule.
#pragma once

#include "analyzers/timeline/timeline.h"

struct straggler {
    uint32_t thread_id;     // 0 if there is no clear candidate
    enum activity activity; // in which it spent most of the sync phase
    uint32_t stack_id;      // likewise, without kernel frames; 0 if unknown
};

// `stop` is of process scope and has a sync phase. Linear in the threads, and in their segments and
// samples during the pause.
struct straggler straggler_find(struct analysis *analysis, const struct stop *stop);

// Whether a clock sample shows its thread waiting on a CPU, whatever for.
bool sample_spins(const struct recording *recording, const struct sample *sample);
