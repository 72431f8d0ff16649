// Tells a program's means of waiting from what it waits for.
#pragma once

#include "analyzers/analysis.h"

// Leaves out the inner frames by which the program does all its waiting: those that are also inner
// to the places where threads wait for work. The result is an outer part of the stack, or all of
// it.
uint32_t frames_past_waiting(struct analysis *analysis, uint32_t stack_id);
