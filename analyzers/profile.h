// Where threads spent their time, on a CPU and asleep, in every process that the options admit.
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

// A new tally of time asleep, by the stack at which each sleep began; NULL if sleeps are unknown.
struct tally *profile_sleeps(struct analysis *analysis);
