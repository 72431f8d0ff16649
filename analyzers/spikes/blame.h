// Reads the cause of a delay from its path.
#pragma once

#include "analyzers/spikes/delay.h"
#include "analyzers/spikes/holds.h"

struct blame {
    // Of the thread that the work waited for. If it is HOLD_UNKNOWN, it may have the stack at which
    // that thread mostly slept.
    struct hold own;
    struct hold holder; // of the thread at the end of its waits for others; else it has no thread
    int64_t engaged_ns; // for how long the thread could explain the delay at all
    int64_t worked_ns;  // of that, for how long it ran or was kept from running: see hold_is_work
    // Where it slept on what may be a lock, if that took a fifth of the delay or more; else 0.
    uint32_t contended_id;
    bool is_one_hold;    // a single holder's one turn at a lock, and no queue, took most of it
    double denied_share; // of the delay, for which it had no CPU, where the cause is another
    unsigned crew; // how many workers there were, if work waited because all were busy; else 0
};

// The path of the delay's thread over `span`, unattributed where that does not explain the delay.
struct path *delay_path(struct analysis *analysis, const struct delay *delay, struct span span);

// A cause is named only if it took most of the delay. Linear in its path.
struct blame blame_of(struct analysis *analysis, const struct delay *delay);
// What `blame` becomes once its delay is known to be a spike. Where no thread explains it, a quota
// that held the whole process still does. That makes no spike by itself, or long polls would be.
struct blame blame_of_spike(struct analysis *analysis, const struct delay *delay,
                            const struct blame *blame);

// The holder if what it did is known; else the thread's own hold.
const struct hold *blame_root(const struct blame *blame);

// Whether two delays have one cause.
bool blames_agree(const struct recording *recording, const struct blame *a, const struct blame *b);
// And whether one sentence is true of both. A holder's slow request that kept no one else waiting
// has the cause of the waits for its lock, but was no such wait.
bool blames_read_alike(const struct recording *recording, const struct blame *a,
                       const struct blame *b);
