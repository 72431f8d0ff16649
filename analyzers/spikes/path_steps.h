// What a single thread's state says as a step of a path. Only path.c uses this.
#pragma once

#include "analyzers/spikes/path.h"

// All but its times and its link. `segment` is one of the thread's, or NULL for no evidence.
struct path_step path_step_of(const struct recording *recording, uint32_t thread_id,
                              const struct segment *segment);

// The step of a sleep that has a row, for a time in which it waited for `release` to end: see
// releases_next. It has a `waker_id` if the path may go on.
struct path_step path_step_until(const struct recording *recording, struct path_step step,
                                 const struct segment *segment, const struct long_wait *release);

// For a thread whose process stood still throughout `span`: the step with which the span begins, up
// to the end of that phase of the pause. O(log n).
struct path_step path_step_in_pause(struct analysis *process, uint32_t thread_id, struct span span);

// Gives a run or a pause, once its length is settled, the stack that has most of its time.
void path_step_find_stack(struct analysis *analysis, struct path_step *step);
