// A trace's tracks for the service's spikes and requests.
#pragma once

#include "tools/export/trace_events.h"

// Each spike with its path inside it, the requests that were slow, and counters of the latency of
// all. They stand under the trace's process `pid`.
void trace_spikes(struct trace_events *events, struct analysis *subject, int64_t pid);
