// Finds the thread that a pause had to wait for. straggler.c has the rules.
#pragma once

#include "analyzers/pauses/arrival.h"

// `stop` is of process scope and has a sync phase. Linear in the threads, and in their segments and
// samples during the pause.
struct straggler straggler_find(struct analysis *analysis, const struct stop *stop);

// For a sync phase that goes on: a new array of struct straggler for what the other threads were
// doing in its second half, of those that were in the program's own code and not seen to stop.
GArray *straggler_suspects(struct analysis *analysis, const struct stop *stop);
