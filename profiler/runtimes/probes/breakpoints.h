// The processor's own breakpoints, for code that a uprobe must not alter. They leave the code as
// it is, and fire at an address whatever is mapped there. But a thread has only four.
#pragma once

#include "profiler/runtimes/probes/plan.h"

#define BREAKPOINT_LIMIT 4

// The actions (struct action) of the plan's pauses that they can carry out. To fit, causes are left
// out, and then sync phases; `is_whole` says whether nothing was. Fails if that is not enough.
GArray *breakpoints_choose(const struct probe_plan *plan, bool *is_whole, GError **error);
