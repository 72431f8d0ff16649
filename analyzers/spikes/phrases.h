// The cause of a spike as facts, whose words catalog_spikes.c has.
#pragma once

#include "analyzers/fact.h"
#include "analyzers/spikes/blame.h"

// The part of a hold's stack that is worth telling; 0 if it has none.
uint32_t phrase_stack(struct analysis *analysis, const struct hold *hold);

// A new fact: "waiting for the disk in fdatasync < save".
struct fact *phrase_of_hold(struct analysis *analysis, const struct hold *hold);

// A new fact: "pid 12, which was running in sort". NULL if no thread was waited for.
struct fact *phrase_of_holder(struct analysis *analysis, const struct blame *blame);

// A new fact with both.
struct fact *phrase_of_blame(struct analysis *analysis, const struct blame *blame);
