// The requests that were slow until their replies began. This needs no timeline.
#pragma once

#include "analyzers/analysis.h"

#define SLOW_REQUEST_NS (8 * NS_PER_MS)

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

// struct slow_request, one for each, by start, and with no `usual_ns`: those that the analysis's
// processes served, or that none had taken up. The analysis owns it. O(n log n) in the rows.
const GArray *slow_requests_of(struct analysis *analysis);

// A new array of those among `slow` that are the analysis's in that sense.
GArray *slow_requests_narrow(const GArray *slow, const struct analysis *analysis);
