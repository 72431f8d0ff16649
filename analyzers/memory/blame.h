// Whose traffic made memory slow. Only counters can say; without them there are hints.
#pragma once

#include "analyzers/memory/memory.h"

// Fills in the episode's verdict, evidence, settle and hints, by comparing it with the set of spans
// `calm`.
void blame_episode(struct analysis *analysis, const GArray *calm, double calm_latency_ns,
                   struct memory_episode *episode);
