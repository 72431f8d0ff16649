// Where threads spent their time on a CPU, in every process that the options admit.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/tally.h"

struct cpu_profile {
    struct tally *stacks;
    // Weights are nanoseconds, unless the recording has no clock samples. Then they are counts of
    // the event that was sampled most.
    bool in_ns;
    bool *events;         // by event id: whether its samples make up the profile
    int64_t samples;      // of the clock in a live recording, and of every event in an import
    int64_t cut, guessed; // how many of their stacks
};

const struct cpu_profile *cpu_profile_of(struct analysis *analysis);

// A new table, by canonical symbol, of tallies of its self time by caller. That is the nearest of
// the program's own functions, or on a stack with none the direct one.
GHashTable *profile_callers(const struct cpu_profile *profile, const struct recording *recording);
