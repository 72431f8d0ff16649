// Where threads spent their time, on a CPU and asleep, in every process that the options admit.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/tally.h"

struct cpu_profile {
    struct tally *stacks;
    // Weights are nanoseconds, unless the recording has no clock samples. Then they are counts of
    // the event that was sampled most.
    bool in_ns;
    int64_t samples;      // of the clock in a live recording, and of every event in an import
    int64_t cut, guessed; // how many of their stacks
};

const struct cpu_profile *cpu_profile_of(struct analysis *analysis);

// A new tally of time asleep, by the stack at which each sleep began; NULL if sleeps are unknown.
struct tally *profile_sleeps(struct analysis *analysis);

// A process's CPU time in the range, by the kernel's accounts; NONE if unknown.
int64_t profile_true_cpu_ns(const struct row_index *index, uint32_t process_id);
