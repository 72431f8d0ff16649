// The times at which threads were held still from outside.
#pragma once

#include "analyzers/findings.h"

// Adds the finding on them. Unlike other stalls, a freeze counts inside a pause too.
void freezes_find(struct analysis *analysis, struct findings *findings);
