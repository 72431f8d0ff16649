// Looks in a process for its uprobes. The kernel does not say when it could not place one, nor when
// the code that held one has been replaced.
#pragma once

#include "profiler/runtimes/probes/plan.h"
#include "profiler/session/session.h"

// A binary in a process. Fill in the first three, and leave the rest 0.
struct presence {
    const struct live_process *process;
    struct binary *binary;
    uint64_t bias;

    int64_t sound_ns;  // when its uprobes were last known to be in place
    int64_t missed_ns; // when one was first found missing, or 0
    int64_t checked_ns, due_ns;
    uint64_t start, end; // the mapping that was last found to hold them
    int64_t suspected_ns;
};

// Nothing is seen where the code is not mapped at all, or the process is gone.
struct probe_check {
    bool is_missing[TIER_COUNT]; // the code is there, and lacks a probe of that tier
    bool was_copied;             // a copy of the code had a probe's breakpoint
};

// Looks at the places of `actions` (struct action), and takes any copied breakpoint out, as the
// kernel would have from the original. It reads the list of mappings only if that one has changed.
struct probe_check presence_check(struct presence *presence, const GArray *actions);

// Checks about once a second. Returns the most important of the tiers that are on whose probes have
// failed, or TIER_COUNT. `horizon_ns` is the session's.
enum tier presence_poll(struct presence *presence, const GArray *actions,
                        const bool is_on[TIER_COUNT], int64_t now_ns, int64_t horizon_ns);
// Has the next check come soon.
void presence_suspect(struct presence *presence);
// The same, for when probes have come on or gone off: what was missing until now does not count.
void presence_restart(struct presence *presence);
