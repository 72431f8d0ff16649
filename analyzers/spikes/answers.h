// How far the answers went on that had gaps between their sends. The rest of an answer looks just
// like a push, so a gap is the answer's only if its thread was held up through it.
#pragma once

#include "analyzers/spikes/slow_requests.h"

struct gapped_answer {
    // To the last send that is surely the answer's, which may be that at `replied_ns`.
    struct slow_request request;
    int64_t replied_ns; // the send to which the histogram and `slow_requests_of` time it
    int64_t last_ns;    // the last that was told of
    int64_t weight;     // how many answers it stands for
    bool is_stream;     // it has so many gaps that it was not followed to its end
};

// A new array of struct gapped_answer, of the whole recording, in no order. It reads the path of
// each gap in which the thread was engaged, and needs no timeline if there is no gap.
GArray *answers_with_gaps(struct analysis *all);

// Whether a thread's waits away from home may be for a stream's next piece: it has sent an answer
// with gaps, and is no event loop. O(1), after a pass over the gaps.
bool thread_may_stream(struct analysis *analysis, uint32_t thread_id);
