// The times at which threads were held still from outside.
#pragma once

#include "analyzers/findings.h"

// A new set of the freezes of at least `least_ns` that held every thread of a process.
GArray *freezes_of_all_threads(struct analysis *process, int64_t least_ns);

// Adds the finding on them. Unlike other stalls, a freeze counts inside a pause too.
void freezes_find(struct analysis *analysis, struct findings *findings);
