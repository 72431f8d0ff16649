// What pictures show of a spike and its path, in a size that does not grow with the path.
#pragma once

#include "analyzers/spikes/spikes.h"
#include "tools/render/values.h"

// {start_ns, end_ns, requests, goes_on, cause}, and these, whose offsets count from start_ns:
//   rows     [{id, pid, tid, name}]: the threads on the path, with the one that was held up first.
//            If they are too many, a last row, whose id is null, stands for the rest
//   parts    [{ns, row, state, on, where}]: its greatest kinds of step, greatest first
//   stack    that of the first part, without the frames of waiting
//   steps    [[row, offset_ns, length_ns, state, part]], where part may be null
//   waits    [[row, offset_ns, length_ns, the row waited for, 1 if that one then woke it,
//            where]], and `where` is null for a short one
//   rounded  there were over `most_steps`, so each of that many equal slices has its middle's
json_t *spike_outline(struct analysis *analysis, const struct spike *spike, size_t most_steps);
