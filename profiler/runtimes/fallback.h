// What samples can tell of a binary's pauses and stalls, where probes do not.
#pragma once

#include "profiler/runtimes/probes/plan.h"
#include "schema/note.h"

// A bit for each source that the runtime's frame rules find in the plan's binary. With
// `probes_pauses`, those are left out that would only stand in for pause probes.
uint32_t fallback_find(const struct probe_plan *plan, const struct runtime *runtime,
                       bool probes_pauses);

struct pause_limit {
    const struct note_type *type; // NULL if all is known
    char *reason;                 // free it with g_free
};

// What is unknown of the binary's pauses. `sampled` has a bit for each source that samples stand
// for. `no_probes` says why there are none; it and `runtime` may be NULL.
struct pause_limit fallback_limit(const struct probe_plan *plan, const struct runtime *runtime,
                                  uint32_t sampled, const GError *no_probes);

// What it takes for stacks to rule out a pause in which no probe fires, least first.
enum pause_sight {
    SIGHT_SOME_STACKS,  // the runtime file names frames that lie near the leaf
    SIGHT_EVERY_THREAD, // one frame holds the pause, however deep: each thread needs a whole stack
    SIGHT_NONE,
};

enum pause_sight fallback_pause_sight(const struct probe_plan *plan, const struct runtime *runtime);

// Writes frame rules for the functions that hold the plan's pauses and sync phases, but for those
// in `written`, a set of strings that it adds to.
void fallback_write_pause_rules(const struct probe_plan *plan, const struct runtime *runtime,
                                struct writer *writer, GHashTable *written);
