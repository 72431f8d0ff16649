// The timeline as trace events: threads, pauses, findings, episodes and counters.
#pragma once

#include "analyzers/analysis.h"

#include <stdio.h>

// Of every process of `analysis`, which is the service's subject. Spikes, episodes and counters
// stand under the leading one. The recording has times. Returns the number of events.
size_t trace_print(FILE *out, struct analysis *analysis);
