// Tells waiting for a lock from waiting for work.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/thresholds.h"

struct lock {
    uint64_t address;          // as in sample.address; 0 for the waiters of one site
    bool is_queue;             // `address` is that of a loop, and not the lock's
    bool by_name;              // only the names of functions say that it is a lock
    int64_t spin_ns, yield_ns; // its waiters' clock samples
    unsigned departures;       // how often a waiter was next seen in other code
    unsigned releases;         // how often it was seen to be given up
};

struct waiting {
    GArray *locks;      // struct lock; the first is a placeholder for none
    int64_t unknown_ns; // spinning that is neither for a lock nor for work, as far as is known
    uint32_t unknown_stack_id; // the commonest stack in it
    GHashTable *by_wait;       // private
};

// `kinds` has room for an enum kind for each of the recording's samples. This sets those of the
// analysis's process, to KIND_WORKING or else:
//   KIND_SPIN  on a clock sample that waits for a lock on a CPU;
//   KIND_IDLE  on a clock sample that busy-waits for work;
//   KIND_LOCK  on a `switch` or `asleep` sample whose sleep is a wait for a lock.
// `stopped` is the set of spans in which the world was stopped. The timeline is built from the
// answer, so this must not ask for it. Linear in the process's samples.
void waiting_classify(struct analysis *analysis, const GArray *stopped, uint8_t *kinds);

// What waiting_classify found. Ask for the timeline first.
const struct waiting *waiting_of(struct analysis *analysis);

// The index in `locks` for a sample or segment of KIND_SPIN or KIND_LOCK; 0 if there is none.
uint32_t waiting_lock(const struct waiting *waiting, uint64_t address, uint32_t stack_id);

static inline bool lock_changes_hands(const struct lock *lock)
{
    return lock->releases > 0 || lock->departures >= LEAST_DEPARTURES;
}
