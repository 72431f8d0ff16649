// What is known of each processor's counters of memory traffic, and from where.
#pragma once

#include "profiler/events/processor.h"

// What a figure of traffic may be used for.
enum traffic_trust {
    TRAFFIC_ABSENT,
    TRAFFIC_UNPROVEN, // nothing says that it is the traffic, so it is shown and decides nothing
    TRAFFIC_PARTIAL,  // it leaves out some prefetches, so it can accuse but not acquit
    TRAFFIC_SOUND,
};

// Events of the cores that count the cache lines that a thread brings from memory.
struct fill_events {
    // For event_name_encode. They add up, and the first can be sampled. The second may be NULL.
    const char *names[2];
    enum traffic_trust trust;
    const char *source;
};

enum { CONTROLLER_TERMS = 8 };

// Events of one kind of memory controller, for pmu_encode. Those of a list add up.
struct controller_events {
    const char *pmu;
    const char *reads[CONTROLLER_TERMS], *writes[CONTROLLER_TERMS];
    const char *sums[CONTROLLER_TERMS]; // where reads and writes cannot be told apart
    int read_bytes, write_bytes;        // for each count; 0 for a cache line
    const char *source;
};

struct memory_model {
    const char *name;
    const char *ids; // shell patterns for a processor's id, between spaces
    // The second is for where the first will not open. Either may be NULL.
    const struct fill_events *fills[2];
    const struct controller_events *controllers; // known to see all its traffic; or NULL
    const char *driver_remedy;                   // for when sysfs has no controllers
};

// Never NULL.
const struct memory_model *memory_model_find(const struct processor *processor);

// Controllers that can be told by their events' names on any processor, best first, up to a NULL.
// A name does not show that an event sees all the traffic: the kernel's
// cas_count_read has been half of Granite Rapids' reads.
extern const struct controller_events *const memory_named_controllers[];
