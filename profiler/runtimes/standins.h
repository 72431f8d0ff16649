// What samples can tell of a binary's pauses and stalls, where probes do not.
#pragma once

#include "profiler/runtimes/probes/plan.h"

// A bit for each source that the runtime's frame rules find in the plan's binary. With
// `probes_pauses`, those are left out that would only stand in for pause probes.
uint32_t standins_find(const struct probe_plan *plan, const struct runtime *runtime,
                       bool probes_pauses);

// A note on what is unknown of the binary's pauses, or NULL. `sampled` has a bit for each source
// that samples stand for. `no_probes` says why there are none; it and `runtime` may be NULL.
char *standins_limit(const struct probe_plan *plan, const struct runtime *runtime, uint32_t sampled,
                     const GError *no_probes);
