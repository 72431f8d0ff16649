// Chooses the frame at which a stack begins to tell why. Each function returns an outer part of a
// stack, which is a stack too.
#pragma once

#include "analyzers/spikes/path.h"

// Of a tally by stack id: the innermost call under which most of the time lies; 0 if it is empty.
uint32_t frames_in_common(const struct recording *recording, const struct tally *stacks);

// A step's stack, and for a sleep only as much as frames_past_waiting leaves.
uint32_t frames_of_step(struct analysis *analysis, const struct path_step *step);

// Whether two stacks have the same few innermost functions of the program's own. If `loosely`,
// whether the innermost of one is among those of the other.
bool frames_agree(const struct recording *recording, uint32_t a, uint32_t b, bool loosely);
