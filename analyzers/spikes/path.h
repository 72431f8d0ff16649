// What held a thread up at each instant of a span. While it runs, that is its code; while it is
// runnable, whoever had its CPU; while it sleeps, whatever held up the thread that woke it. path.c
// has the rules.
#pragma once

#include "analyzers/spikes/path_steps.h"

struct path {
    GArray *steps;    // struct path_step, in order, not empty, and adding up to the span exactly
    size_t effort;    // how many segments and wake-ups were looked at
    GPtrArray *links; // private
};

// The path of any thread of the recording: wakers are followed into all its processes, whichever
// `analysis` is of. It borrows from the recording and the analysis. Never NULL; an empty span has
// no steps. Linear in the steps and links, after a search for each.
struct path *path_of(struct analysis *analysis, uint32_t thread_id, struct span span);
// The same for a span in which `process` stood still, where no thread is known, as in a log.
struct path *path_of_pause(struct analysis *process, struct span span);
void path_free(struct path *path);
typedef struct path Path;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)

// The first thread's own wait during a step; NULL if the step is of that thread itself. O(depth).
const struct path_link *path_first_link(const struct path_step *step);
