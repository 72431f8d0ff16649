// Finds the part of a pause in which nothing was done because a thread that it needed had no CPU.
#pragma once

#include "analyzers/pauses/bystanders.h"

struct starvation {
    int64_t ns;
    int64_t throttled_ns; // the part of it for which a CPU quota was the reason
};

// Looks at `part` of a stop of either scope. Linear in the threads, and in their segments and
// samples during it.
struct starvation starvation_measure(struct analysis *analysis, struct bystanders *bystanders,
                                     const struct stop *stop, struct span part);
