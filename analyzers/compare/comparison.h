// What changed between two sets of runs, and whether by more than noise. comparison.c has the
// rules.
#pragma once

#include "analyzers/compare/contrasts.h"

extern const char *const change_names[];

struct comparison {
    // With their verdicts, by group. Of the symbols, only those that changed, furthest first.
    struct contrasts contrasts;
    enum change change;
    bool tested;           // there were enough runs to test, and not only to find gross changes
    bool crowding_differs; // the wait for a CPU changed, and other figures may just follow it
    bool steal_differs;    // likewise the CPU time that a hypervisor took from the program
};

// `analyses` has counts[SIDE_BEFORE] runs, then counts[SIDE_AFTER]; both are positive. The result
// borrows symbols' names from their recordings.
struct comparison *comparison_new(struct analysis *const *analyses,
                                  const size_t counts[SIDE_COUNT]);
void comparison_free(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)
