// One long wait: a request's, a turn, a pause or a freeze. delays.h finds them.
#pragma once

#include "analyzers/timeline/task_waits.h"

// What shows a spike, best first.
enum spike_evidence { SPIKE_REQUESTS, SPIKE_TURNS, SPIKE_PAUSE, SPIKE_FREEZE };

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
    // The set of spans in which that thread explains the rest of the wait; NULL if it explains
    // none.
    const GArray *engaged;
    struct task_wait
        task; // the request's wait for a runtime's lock; its span is empty if it had none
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

// Whether its thread, or its task's wait, can explain most of it. This costs far less than its
// path.
bool delay_may_be_explained(const struct delay *delay);
