// Whose traffic made memory slow. Only counters can say; without them there are hints.
#pragma once

#include "analyzers/memory.h"

// Fills in the episode's verdict, evidence, settle and hints, by comparing it with memory->calm.
void blame_episode(struct analysis *analysis, const struct memory *memory,
                   struct memory_episode *episode);
