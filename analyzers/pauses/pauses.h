// A process's pauses in figures, and the findings about them.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/pauses/attribution.h"

struct pause_summary {
    int64_t count, total_ns;
    int64_t max_ns, p50_ns, p99_ns; // by nearest rank; NONE if there are no pauses
    int64_t sync_ns;                // NONE if no pause has a known sync phase
    int64_t starved_ns;             // for which lack of CPU prolonged them; NONE if that is unknown
    GArray *longest;                // const struct stop *, longest first
    GArray *symbols;                // from charges_symbols
};

// NULL if the recording has no source of pauses.
const struct pause_summary *pause_summary_of(struct analysis *analysis);

// The straggler of one of the timeline's stops; NULL unless it had a long sync and one was found.
const struct straggler *pauses_straggler(struct analysis *analysis, const struct stop *stop);

// For how long lack of CPU prolonged one of the timeline's stops; NONE if that is unknown.
int64_t pauses_starved_ns(struct analysis *analysis, const struct stop *stop);

// Adds the findings on stragglers, on pauses that lacked a CPU, and on the other pauses.
void pauses_find(struct analysis *analysis, struct findings *findings);
