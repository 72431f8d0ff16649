// Locks whose waiters pile up: when, who waited, and who held them. convoys.c has the rules.
#pragma once

#include "analyzers/convoys/lock_times.h"
#include "analyzers/convoys/rise.h"
#include "analyzers/findings.h"
#include "analyzers/timeline/timeline.h"

enum lock_kind { LOCK_SPIN, LOCK_YIELD, LOCK_FUTEX }; // the last is any on which waiters sleep

enum holder_evidence {
    HOLDER_LIKELY,     // the waiters ran that code while another waited
    HOLDER_BREAKPOINT, // it lies in a critical section that breakpoints showed
    HOLDER_WAKER,      // its thread then woke a waiter
    HOLDER_OWNER,      // the lock names its thread
};

// As the JSON spells that enum and enum growing.
extern const char *const holder_evidence_names[], *const growing_names[];

struct episode {
    int64_t start_ns, end_ns;
    int64_t wasted_ns; // summed over threads
    int64_t busy_ns;   // the waiters' time on a CPU or waiting for a lock, less busy-waiting
    unsigned threads;  // that waited
};

enum growing {
    GROWING_NOTHING,
    GROWING_HOLD_LENGTH, // in ns, of the leading holder's function
    GROWING_HOLDING,     // the share of the time for which that function holds the lock
    GROWING_WAIT_LENGTH, // in ns
    GROWING_WAITING,     // in threads
};

struct convoy {
    enum lock_kind kind;
    bool is_runtimes;     // a sleeping lock that is a runtime's own
    bool is_of_tasks;     // and its waiters have no threads
    uint32_t process_id;  // that waited longest
    GArray *process_ids;  // uint32_t: all that waited, longest first
    uint64_t address;     // in that process; 0 if unknown
    const char *symbol;   // a static variable, a kernel lock's kind, or a locked file; may be NULL
    uint32_t resource_id; // of those two
    uint32_t site;        // the function that waits most, which names a lock with no address
    const char *found_by; // as the JSON spells it
    GArray *episodes;     // struct episode, in order

    // These cover the episodes.
    int64_t wasted_ns, busy_ns;
    int64_t least_wasted_ns; // less what is only taken to have gone to yields
    unsigned threads;        // that waited
    GArray *waits, *holds;   // struct lock_time, by start
    enum holder_evidence holder_evidence;

    enum growing growing;
    struct rise growth;
};

// struct convoy, most waste first, for the locks that any of the analysis's processes waited for.
// Their waiters and holders may be in others too. Linear in the timeline, and again for each
// convoy.
const GArray *convoys_of(struct analysis *analysis);

// As the JSON spells it.
const char *convoy_kind_name(const struct convoy *convoy);

// A new set of the spans in which both spinning and sleeping waiters would have been seen.
GArray *convoys_covered(const struct analysis *analysis);

// Whether one process's runtime has locks of its own, and their waiters mostly went unread.
bool convoys_hidden_by_runtime(const struct analysis *process);

// Whether some of its sleeps on a futex have no callers, whose code tells a lock from a condition.
bool convoys_lack_callers(const struct analysis *process);

// Adds the findings `convoy` and `growth`, and says which locks were examined.
void convoys_find(struct analysis *analysis, struct findings *findings);

// The rest is for the files that find convoys.

struct lock_waits {
    GArray *times; // outside pauses
    enum lock_kind kind;
    double weight; // how much waiting each nanosecond of them stands for; above 1 only for yields
    // The share of them that is unsampled time in the kernel, which may be other calls'.
    double doubt;
    uint32_t resource_id; // of a kernel lock or a file lock
    bool is_unmarked;     // the lanes have them as neither KIND_LOCK nor KIND_SPIN
    // Only if its waiters are tasks with no threads.
    struct analysis *tasks_of; // their process
    uint64_t address;
    GArray *holds;
};

// An empty array of them.
GArray *lock_waits_new(void);

// A struct lock_waits for each of waiting.locks. `all` is every process.
GArray *waits_find(struct analysis *all);

// Likewise for the kernel's locks, file locks, and any other sleeps whose wakers show a lock.
GArray *queues_find(struct analysis *all);

// Likewise for the locks whose waiters are tasks with no threads.
GArray *tasks_find(struct analysis *all);
// Gives the holds of such a lock's leading holder their activity.
void tasks_judge_holds(struct analysis *process, GArray *holds);

// struct episode, in order. There is at least one wait.
GArray *episodes_find(const struct timeline *timeline, const struct lock_waits *waits);

// The times in which that one of waiting.locks was held, by start. Sets `seen` if breakpoints
// showed them.
GArray *holds_find(struct analysis *all, uint32_t lock, const GArray *waits, bool *seen);
// The same by its waiters' wakers; NULL if too few of those are known, and else it sets `evidence`.
// `lock` is 0 for a queue.
GArray *holds_by_wakers(struct analysis *all, uint32_t lock, const struct lock_waits *waits,
                        enum holder_evidence *evidence);

// Sets `growing` and `growth`, given all of the lock's waits and holds, in episodes or not.
void convoy_find_growth(struct convoy *convoy, struct analysis *analysis, const GArray *waits,
                        const GArray *holds);

// Whether the number of threads that wait for any lock grows, by a flight recorder's summaries.
bool convoy_find_long_growth(struct analysis *analysis, struct rise *rise);
