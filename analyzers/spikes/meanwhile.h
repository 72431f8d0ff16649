// What else a process did during a wait that no path explains.
#pragma once

#include "analyzers/spikes/blame.h"

// A new phrase for a blocked thread whose sleep coincides with `span`, or else for code that ran
// through most of it; NULL if there is neither. It looks at the process of the blame's thread.
struct fact *meanwhile(struct analysis *analysis, const struct blame *blame, struct span span);
