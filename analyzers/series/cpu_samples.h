// The clock samples of the analysis's process in some part of the time.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/tally.h"

// A struct rows for each thread and each of the set `spans` in which it was sampled. They point
// into the analysis's index. Takes a search for each thread and each span in its life.
GArray *cpu_samples_find(const struct analysis *analysis, const GArray *spans);

// Their time by stack id, in a set of spans or in one. Also linear in the samples there.
struct tally *cpu_samples_by_stack(const struct analysis *analysis, const GArray *spans);
struct tally *cpu_samples_by_stack_in(const struct analysis *analysis, struct span span);
