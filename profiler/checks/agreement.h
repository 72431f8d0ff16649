// Whether a counter of traffic agrees with a stream of known size. It is only arithmetic.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A trial rests, loads, stores and rests again. Counters are read before each phase and at the end.
enum trial_phase { PHASE_REST, PHASE_LOADS, PHASE_STORES, PHASE_LAST_REST, PHASE_COUNT };

struct trial_reading {
    int64_t time_ns;
    double bytes;                   // NAN if it could not be read
    int64_t enabled_ns, running_ns; // both 0 if it is not a perf event
};

// What a counter saw in one phase. The figures of several add up, with trial_count_add.
struct trial_count {
    double bytes;            // scaled for multiplexing; NAN if it was not read or never ran
    double background_bytes; // what it would have counted meanwhile, by the busier rest
    double running_share;    // of the time that it was enabled; in a sum, the least
};

struct trial_count trial_count_in(const struct trial_reading readings[PHASE_COUNT + 1],
                                  enum trial_phase phase);
void trial_count_add(struct trial_count *sum, struct trial_count part);

enum agreement {
    AGREEMENT_AGREES,
    AGREEMENT_LOW,
    AGREEMENT_HIGH,
    AGREEMENT_SILENT, // it counted nothing
    // The rest say nothing of the counter:
    AGREEMENT_UNREAD,
    AGREEMENT_BUSY,   // other traffic could hide an error
    AGREEMENT_CACHED, // it is low, but the caches may have served the stream
};
extern const char *const agreement_names[];

// `tolerance` is a share of `expected_bytes`. `cached_share` is the most of them that the caches
// may have served.
enum agreement agreement_of(struct trial_count count, double expected_bytes, double tolerance,
                            double cached_share);
