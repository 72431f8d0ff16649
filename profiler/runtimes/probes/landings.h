// A call that may leave where nothing is probed ends where it lands, in its caller. A plan has the
// direct callers in the function's own binary. This finds the others.
//
// The results are arrays of struct action, to be armed in the caller's binary. They may be empty.
#pragma once

#include "profiler/runtimes/probes/plan.h"

// The set of return addresses that have been looked at, which the other functions add to. At first
// it has the plan's own.
GHashTable *landings_new(const struct probe_plan *plan);

// The landings of the calls that `caller` makes through its procedure linkage table.
GArray *landings_foresee(GHashTable *seen, const struct probe_plan *plan, struct binary *caller);

// The landing of a call that has just hit `entry`, and returns to that address in `caller`.
GArray *landings_learn(GHashTable *seen, const struct action *entry, struct binary *caller,
                       uint64_t return_address);
