// Finds the thread that a pause had to wait for. straggler.c has the rules.
#pragma once

#include "analyzers/timeline/timeline.h"

struct straggler {
    uint32_t thread_id;     // 0 if there is no clear candidate
    enum activity activity; // in which it spent most of the sync phase. With no candidate, it is
                            // ACTIVITY_RUNNABLE if the likely ones lacked a CPU, or else unknown
    uint32_t stack_id;      // likewise, without kernel frames; 0 if unknown
};

// `stop` is of process scope and has a sync phase. Linear in the threads, and in their segments and
// samples during the pause.
struct straggler straggler_find(struct analysis *analysis, const struct stop *stop);

// For a sync phase that goes on: a new array of struct straggler for what the other threads were
// doing in its second half, of those that were in the program's own code and not seen to stop.
GArray *straggler_suspects(struct analysis *analysis, const struct stop *stop);

// Whether a clock sample shows its thread in a waiting loop, whatever for.
bool sample_loops(const struct recording *recording, const struct sample *sample);
// That, or in a function that waits for threads to stop.
bool sample_spins(const struct recording *recording, const struct sample *sample);
