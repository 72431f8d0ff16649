// The pauses of one process.
#pragma once

#include "analyzers/timeline/lane.h"

// A pause, clipped to the process's part of the range. Rows of one scope that overlap are joined.
struct stop {
    int64_t start_ns, end_ns;
    struct span sync;   // inside it; both ends are NONE if unknown
    uint32_t thread_id; // that began it; 0 if unknown
    uint32_t stack_id;
    enum scope scope;
    bool sampled;               // it was told from stacks
    bool sync_goes_on;          // the range ends before the last thread has stopped
    bool began_before, goes_on; // the part that is known, with no row to say by how much
    const char *cause;          // may be NULL
};

static inline struct span stop_span(const struct stop *stop)
{
    return (struct span){stop->start_ns, stop->end_ns};
}

struct stops {
    GArray *list;    // struct stop, of both scopes, by start
    GArray *stopped; // the set of spans in which the whole process stood still
};

// Those that have rows. Linear.
struct stops stops_from_rows(const struct analysis *analysis);
void stops_clear(struct stops *stops);

// The same with `more` (struct stop), which are in any order.
struct stops stops_joined(const struct stops *stops, const GArray *more);

// A new table from each thread's id to segments for its own pauses.
GHashTable *stops_of_threads(const struct stops *stops);
