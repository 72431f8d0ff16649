// An unoptimised function that calls nothing keeps its variables below the stack pointer, where the
// kernel's copy of the stack does not reach. Its arguments are often still in their registers, so
// following it again from its start brings the variables back.
#pragma once

#include "profiler/stacks/spin/machine.h"

// Adds them to a machine that has just been started. Returns whether there were any.
bool red_zone_recover(struct machine *machine);
