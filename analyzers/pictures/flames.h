// What flame graphs are drawn from: each kind of time, by owner, stack and instant.
#pragma once

#include "analyzers/convoys/convoys.h"
#include "analyzers/pictures/calls.h"

struct flame_graph {
    // "cpu", "events", "asleep", "pauses", "waiters", "holders" or "likely-holders"
    const char *name;
    const struct convoy *convoy; // for the last three; else NULL
};

struct flames {
    GArray *graphs;    // struct flame_graph, from the general to the particular; none is empty
    GPtrArray *series; // struct mark_series; those of "pauses" are of whole processes
    GArray *focus;     // the set of spans in which no series is thinned
    struct calls calls;
};

struct flames_limits {
    size_t marks;
    struct call_limits tree;
};

// `owners` (uint32_t) are the threads that get series of their own, as do their processes.
// `landmarks` is as landmarks_find gives it. NULL if no stack has any time.
struct flames *flames_new(struct analysis *subject, const GArray *owners, const GArray *landmarks,
                          struct flames_limits limits);
void flames_free(struct flames *flames);
typedef struct flames Flames;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flames, flames_free)
