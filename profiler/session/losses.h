// Turns gaps in the streams into loss rows, and keeps what is left of a gap from being believed.
#pragma once

#include "profiler/events/record.h"

struct session;

struct losses {
    int64_t count;                        // records, in all
    struct span latest[STREAM_COUNT];     // the sources have been told of this much
    int64_t withheld_count[STREAM_COUNT]; // not yet in a row
    bool tasks_are_stale;                 // forks, exits or mappings were lost
    int64_t cpus_checked_ns, blind_until_ns;
};

void losses_add(struct losses *losses, struct session *session, const struct gap *gap);

// Whether to drop a record. Switches and probe hits mean something only in pairs, so while one
// CPU's are missing the other CPUs' would be paired wrongly.
bool losses_withhold(struct losses *losses, enum stream stream, int64_t time_ns);

// Writes the count of what was withheld. While a CPU is online that has no rings, every stream has
// a gap.
void losses_flush(struct losses *losses, struct session *session);
