// Paths through one function's code, whatever the values. Calls are stepped over.
#pragma once

#include "profiler/stacks/spin/listing.h"

enum flow_role {
    FLOW_PASS,
    FLOW_GOAL,    // paths end here, and count
    FLOW_BARRIER, // paths that come here do not count
};

// The instructions (const struct instruction *) that lie on a path from `pc` to a goal, goals not
// included. `role_of` is told whether the goal is being sought backwards, from those that were
// reached. It looks at a thousand instructions at most.
GPtrArray *flow_between(struct listing *listing, uint64_t pc,
                        enum flow_role (*role_of)(const struct instruction *, bool backwards,
                                                  const void *data),
                        const void *data);
