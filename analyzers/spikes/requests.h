// The requests that a service's accepted sockets saw: how long they usually take, and the slow
// ones.
#pragma once

#include "analyzers/spikes/slow_requests.h"

// Of all the requests that were answered, slow or not. The times are NONE if there were none.
struct latency {
    int64_t count;
    int64_t timed_count; // how many had a time of their own; the rest are only known to be quick
    int64_t p50_ns, p99_ns;
    int64_t max_ns; // it counts those too that were left unread
};

struct listener_latency {
    uint32_t listener_id; // a resource; 0 if unknown
    struct latency latency;
};

struct requests {
    // EVIDENCE_SAMPLED if for a time only replies were watched. Every slow request still shows
    // then, to a tick of the kernel's clock, but not its read.
    enum evidence evidence;
    GArray *covered; // a set of spans; not empty

    // These three are of the whole recording's processes, whichever the analysis is of.
    struct latency latency;
    GArray *listeners; // struct listener_latency, busiest first
    // How many answers were followed by sends that they are not timed to, and that would have made
    // them long enough for a spike: pushes and streams, or the rest of an asynchronous answer.
    int64_t resumed;

    // struct slow_request, one for each, by start: those of 8 ms or more that the analysis's
    // processes served, or that none had taken up. Of a flood, only some are here, and the longest.
    // One whose thread was held up between its sends lasts to the last: see answers.h.
    GArray *slow;
    GArray *answers; // struct gapped_answer, of the whole recording
    GArray *servers; // uint32_t, rising: its threads that were seen to read or answer a request
};

// NULL if requests were not watched, or none came. O(n log n) in the rows.
const struct requests *requests_of(struct analysis *analysis);

// Whether a bucket of the histogram is the wide one, of those that are only known to be quick.
static inline bool requests_are_untimed(const struct histogram_bucket *bucket)
{
    return bucket->low_ns == 0 && bucket->high_ns > NS_PER_MS;
}

// A new array of struct span: the histogram's intervals that touch the recording's range, in order.
// Listeners share them. Linear in its rows.
GArray *requests_intervals(const struct recording *recording);

// Over the histogram's intervals that end in `span` or with it. The quantiles are NONE if the quick
// requests were only counted then. Linear in the rows of those intervals, and in the answers with
// gaps.
struct latency requests_latency(const struct requests *requests, const struct recording *recording,
                                struct span span);

// How many requests of at least `least_ns` were answered in the histogram's intervals that touch
// `span`, whether or not they are among the slow ones above. Intervals last about a second.
// O(log n), and the rows of those intervals.
int64_t requests_count_slower(const struct recording *recording, struct span span,
                              int64_t least_ns);
