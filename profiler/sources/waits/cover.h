// The coverage of long waits and of what comes with them, as the threshold changes.
#pragma once

#include "schema/writer.h"

// How much is reported.
struct detail {
    int64_t threshold_ns;
    int64_t sample_period_ns; // of shorter sleeps; 0 if they are not sampled
};

struct wait_cover {
    struct writer *writer;
    bool has_places, has_locks; // which programs the kernel took
    struct detail detail;
    struct coverage times, turns, waits, wakers, locks, stacks;
};

// Begins to cover, or changes what is covered.
void wait_cover_set(struct wait_cover *cover, struct detail detail, int64_t time_ns);
// The same, where that is less than now.
void wait_cover_lessen(struct wait_cover *cover, struct detail detail, int64_t time_ns);
void wait_cover_end(struct wait_cover *cover, int64_t time_ns);
