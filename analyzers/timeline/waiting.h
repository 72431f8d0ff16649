// Tells waiting for a lock from waiting for work, and one lock from another, in all processes.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

struct lock {
    bool has_word;             // else it stands for the waiters of one site
    bool by_name;              // only the names of functions say that it is a lock
    bool names_owner;          // see owners.h
    bool is_runtimes;          // it is a runtime's own, which the kernel's evidence would not show
    int64_t spin_ns, yield_ns; // its waiters' clock samples
    unsigned departures;       // how often a waiter was next seen in other code
    unsigned releases;         // how often it was seen to be given up
};

struct waiting {
    GArray *locks; // struct lock; the first is a placeholder for none
    // For each of the recording's samples, KIND_WORKING or else:
    //   KIND_SPIN  on a clock sample that waits for a lock on a CPU;
    //   KIND_IDLE  on a clock sample that busy-waits for work;
    //   KIND_LOCK  on a `switch` or `asleep` sample whose sleep is a wait for a lock.
    uint8_t *kinds;
    // Likewise the index of the lock that it waits for, or else holds or gives up; 0 if none.
    uint32_t *lock_of;
    GPtrArray *waiters; // private
    GHashTable *places; // private
};

// `all` is every process, and `stopped` gives the set of spans in which one of them stood still.
// Linear in the samples.
struct waiting *waiting_new(struct analysis *all, const GArray *(*stopped)(struct analysis *));
void waiting_free(struct waiting *waiting);

// Where one of the locks is in a process that waited for it; 0 if that is unknown.
uint64_t waiting_address(const struct waiting *waiting, uint32_t process_id, uint32_t lock);

// The analysis's spinning that is neither for a lock nor for work, as far as is known, with the
// commonest stack in it.
struct share waiting_unknown(const struct waiting *waiting, const struct analysis *analysis);

static inline bool lock_changes_hands(const struct lock *lock)
{
    return lock->names_owner || lock->releases > 0 || lock->departures >= LEAST_DEPARTURES;
}
