// The requests that a service's accepted sockets saw: how long they usually take, and the slow
// ones.
#pragma once

#include "analyzers/analysis.h"

#define SLOW_REQUEST_NS (8 * NS_PER_MS)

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

// One exchange. Before `read_ns` it waited for a thread to take it up, which is never the client's
// doing. After that the server held it, as it also holds a long poll, and, unless it was answered
// in the end, half a request or a message that needs no reply.
struct slow_request {
    struct span span; // from when the server surely had it, to the reply or when it was last seen
    int64_t read_ns;  // in the span, or its end if it was never read; NONE if unknown, under load
    int64_t usual_ns; // the median of its listener, or else of all; NONE if none was answered
    int64_t connection;
    int64_t quick_before; // its connection's exchanges since the last slow one; NONE if unknown
    uint32_t process_id, listener_id, reader_id, sender_id; // any may be 0
    enum request_outcome outcome;
};

struct requests {
    // EVIDENCE_SAMPLED if for a time only replies were watched. Every slow request still shows
    // then, to a tick of the kernel's clock, but not its read.
    enum evidence evidence;
    GArray *covered; // a set of spans; not empty

    // These two are of the whole recording's processes, whichever the analysis is of.
    struct latency latency;
    GArray *listeners; // struct listener_latency, busiest first

    // struct slow_request, one for each, by start: those of 8 ms or more that the analysis's
    // processes served, or that none had taken up. Of a flood, only some are here, and the longest.
    GArray *slow;
    GArray *servers; // uint32_t, rising: its threads that were seen to read or answer a request
};

// NULL if requests were not watched, or none came. O(n log n) in the rows.
const struct requests *requests_of(struct analysis *analysis);

// Whether a bucket of the histogram is the wide one, of those that are only known to be quick.
static inline bool requests_are_untimed(const struct histogram_bucket *bucket)
{
    return bucket->low_ns == 0 && bucket->high_ns > NS_PER_MS;
}

// By the histogram alone, over its intervals that end in `span` or with it. The quantiles are NONE
// if the quick requests were only counted then. O(log n), and the rows of those intervals.
struct latency requests_latency(const struct recording *recording, struct span span);

// How many requests of at least `least_ns` were answered in the histogram's intervals that touch
// `span`, whether or not they are among the slow ones above. Intervals last about a second.
// O(log n), and the rows of those intervals.
int64_t requests_count_slower(const struct recording *recording, struct span span,
                              int64_t least_ns);
