// Finds the changes that are too large for any noise between runs, and so need no test.
//
// The blocks of one run say nothing of how runs differ. Two runs of one program meet processors of
// different speed, and have them taken away for different times. The first is bounded by a ratio.
// The second is measured, and counted against the change.
#pragma once

#include "analyzers/compare/contrasts.h"

// Sets gross[i] for each of contrasts->all. Every run of one side must be that far from every run
// of the other, and the difference must not be that of a few blocks.
void gross_find(const struct contrasts *contrasts, bool *gross);
