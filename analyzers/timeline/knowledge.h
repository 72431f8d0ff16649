// Works out from a recording's coverage which kinds of time a timeline can speak of.
#pragma once

#include "analyzers/timeline/timeline.h"

// Fills in `known`, `pauses` and `period_ns`, once the lanes and stops are there.
void knowledge_gather(struct timeline *timeline, const struct analysis *analysis);

// Narrows `knowledge`, which may have no set yet, to what `input` knows too. An input that knows
// nothing is passed over, and then the result is false.
bool knowledge_narrow(struct knowledge *knowledge, const struct knowledge *input);
