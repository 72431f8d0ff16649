// A wait that was still going on has a row before its end is known. Only the reader uses this.
#pragma once

#include "schema/recording.h"

// Drops each long wait that a later row of the same thread and start supersedes. One that is left
// open is lengthened to the thread's next wait, its end, a loss or the end of the coverage,
// whichever is first. Linear, with a look at the coverage for each process that has an open one.
void open_waits_settle(struct recording *recording);
