// What the page shows of a spike's path, in a size that does not grow with the path.
#pragma once

#include "tools/render/values.h"

// A copy of a spike's JSON that has, in place of `path`:
//   bar    [[state, thousandths]...]: the state in the middle of each thousandth of it, in runs
//   parts  its greatest kinds of step, each a step with the `ns` of all that are like it
json_t *spike_outline(const json_t *spike);
