// Tells which threads work waits for. Only homes.c uses this.
#pragma once

#include "analyzers/timeline/haunts.h"

// A new array by thread id, with all but `usual_ns`. `homes` has each thread's main one or NULL,
// and `segments` is as for haunts_new.
struct habit *duties_find(const struct haunts *haunts, const struct haunt *const *homes,
                          GArray *const *segments);
