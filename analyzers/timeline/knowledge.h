// Works out from a recording's coverage which kinds of time can be spoken of, for one process.
#pragma once

#include "analyzers/analysis.h"

// Where a kind of time would have been seen, and how well.
struct knowledge {
    GArray *covered;        // a set of spans; empty if the kind was not examined
    enum evidence evidence; // the weakest in it
    bool sampled;           // some of it is too coarse for short windows
};

// Fills in a new set for each kind. `seen` has the KIND_BITs that its lanes show.
void knowledge_of_kinds(struct knowledge known[KIND_COUNT], const struct analysis *analysis,
                        uint32_t seen);

// Of pauses of either scope.
struct knowledge knowledge_of_pauses(const struct analysis *analysis);

// The longest time between clock samples; 0 if there are none.
int64_t knowledge_period_ns(const struct analysis *analysis);

// A new set of the spans in which short waits have no rows, and are only in the totals.
GArray *knowledge_totalled(const struct analysis *analysis);

// The length from which every wait that ended in `span` has a row; 0 if all have.
int64_t knowledge_threshold_ns(const struct analysis *analysis, struct span span);

// Narrows `knowledge`, which may have no set yet, to what `input` knows too. An input that knows
// nothing is passed over, and then the result is false.
bool knowledge_narrow(struct knowledge *knowledge, const struct knowledge *input);

// Adds what `input` knows, and leaves the spans for the caller to unite.
void knowledge_append(struct knowledge *knowledge, const struct knowledge *input);
