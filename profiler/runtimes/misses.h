// Tells the author of a runtime file which of its groups came to nothing in a binary, and why.
#pragma once

#include "profiler/runtimes/probes/plan.h"

// Groups that another stands in for, or whose `needs` are not met, are passed over.
void misses_note(const struct probe_plan *plan, const struct runtime *runtime,
                 struct writer *writer);
