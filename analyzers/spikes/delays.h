// The single long waits of which spikes are made: a request's, a turn, a pause or a freeze.
#pragma once

#include "analyzers/spikes/spikes.h"

// Whether a client may have asked to wait, as for a long poll, if no thread held its request up.
enum asked { ASKED_HARDLY, ASKED_UNLESS_PILED, ASKED_PERHAPS };

struct delay {
    struct span span; // inside the range, and not empty
    enum spike_evidence shown_by;
    enum evidence evidence;
    uint32_t process_id; // never 0
    uint32_t thread_id;  // that it waited for; 0 if unknown
    // Until then the work could only have waited for that thread, whatever it did.
    int64_t bound_ns;
    // The set of spans in which that thread holds on to one piece of work, and so explains the rest
    // of the wait. NULL if it explains none of the rest.
    const GArray *engaged;
    enum asked asked;
    bool stands_out;   // it is far longer than usual
    bool is_of_worker; // a turn of one
    bool was_watched;  // requests were watched throughout
    bool began_before, goes_on;
};

// Whether it was mostly spent before its thread took the work up.
static inline bool delay_is_queued(const struct delay *delay)
{
    return 2 * (delay->bound_ns - delay->span.start_ns) >= span_length(delay->span);
}

// Whether its thread can explain most of it. This costs far less than its path.
bool delay_may_be_explained(const struct delay *delay);

struct delays {
    GArray *list;        // struct delay, in no order
    GArray *covered;     // as in struct spikes
    GHashTable *engaged; // private
};

// Never NULL. O(n log n) in the slow requests and long turns.
const struct delays *delays_of(struct analysis *analysis);

// Whether it is a loop or a worker.
bool thread_has_home(struct analysis *analysis, uint32_t thread_id);

// Whether a process's runtime has processors of its own, among which it moves its tasks, as Go's
// does. What a thread does then says little of a request that it once read.
bool process_moves_tasks(const struct analysis *analysis, uint32_t process_id);

// How many of a worker's crew, itself included, were in a long turn for most of `span`, if that is
// all who were alive; else 0. Linear in the threads then alive.
unsigned crew_all_engaged(struct analysis *analysis, uint32_t thread_id, struct span span);
