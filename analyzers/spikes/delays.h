// The single long waits of which spikes are made: a request's, a turn, a pause or a freeze.
#pragma once

#include "analyzers/spikes/delay.h"

struct delays {
    GArray *list;    // struct delay, in no order
    GArray *covered; // as in struct spikes
};

// Never NULL. O(n log n) in the slow requests and long turns.
const struct delays *delays_of(struct analysis *analysis);
