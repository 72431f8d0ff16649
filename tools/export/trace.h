// The timeline as trace events: threads, pauses, findings, episodes and counters.
#pragma once

#include "analyzers/analysis.h"

#include <stdio.h>

// Of every process that the options admit; findings, episodes and counters are those of the
// analysis's own. The recording has times. Returns the number of events.
size_t trace_print(FILE *out, struct analysis *analysis);
