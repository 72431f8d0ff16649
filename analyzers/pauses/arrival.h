// When one thread stopped for a pause, and how well that is shown.
#pragma once

#include "analyzers/timeline/timeline.h"

// Threads that stop this close together are equally late.
#define TIE_NS NS_PER_MS

struct straggler {
    uint32_t thread_id;     // 0 if there is no clear candidate
    enum activity activity; // in which it spent most of the sync phase. With no candidate, it is
                            // ACTIVITY_RUNNABLE if the likely ones lacked a CPU, or else unknown
    uint32_t stack_id;      // likewise, without kernel frames; 0 if unknown
};

enum proof {
    PROOF_NONE,   // it stopped early, or never
    PROOF_USUAL,  // it went to a sleep that it takes outside pauses too
    PROOF_WEAK,   // it stopped late, for all that we know by chance
    PROOF_WAITED, // it waited through the work phase, and resumed after it
    PROOF_WAKER,  // it ended the collector's wait
    PROOF_MARKED, // a probe or frame that the runtime file names says so
};

struct arrival {
    enum proof proof;
    bool probed;      // a probe saw it stop, however early
    bool had_slept;   // it woke from a long sleep to stop
    bool is_blind;    // it slept, and no stacks tell that sleep from its wait for the pause
    bool is_overdue;  // the runtime had woken it, and it mostly lacked a CPU to stop with
    bool was_outside; // it had to wait for the runtime to let it in before it could stop
    struct parked {
        uint32_t site;    // the function in which it parks; 0 if no stack shows one
        int64_t since_ns; // it did nothing else from then on
    } parked;
    int64_t turned_ns; // it turned to what it `did` no sooner, after the request to stop; or NONE
    int64_t stopped_ns;
    struct straggler did; // until then
};

// How the wait of the thread that began a pause, for the others to stop, came to its end.
struct wake {
    int64_t time_ns;    // it was still waiting then, give or take TIE_NS
    uint32_t thread_id; // that woke it then; 0 if it spun or polled, or the recording does not say
};

// A new array of the struct arrival of every thread that lived then but the one that began the
// pause. Linear in those threads, and in their segments and samples during the pause.
GArray *arrivals_of(struct analysis *analysis, const struct stop *stop, struct wake wake);

// What a thread did for most of `span`, leaving out any time for which it was frozen.
struct straggler arrival_describe(struct analysis *analysis, const struct lane *lane,
                                  struct span span);

// Whether a clock sample shows its thread in a waiting loop, whatever for.
bool sample_loops(const struct recording *recording, const struct sample *sample);
// That, or in a function that waits for threads to stop.
bool sample_spins(const struct recording *recording, const struct sample *sample);
