// Chooses the counters of memory traffic for a machine, by trying them. The recorder and the doctor
// differ only in how they open one.
#pragma once

#include "profiler/events/memory_models.h"
#include "profiler/events/pmu.h"

struct traffic_counter {
    const char *series; // SERIES_TARGET_DRAM, SERIES_DRAM_READ, _WRITE or _SUM
    char *detail;       // the event's name, or the socket
    int bytes;          // for each count
    GArray *events;     // struct pmu_event, which add up
};

struct traffic_opener {
    // Opens all of `counters` (struct traffic_counter), which it only borrows, or none.
    bool (*open)(void *data, const GArray *counters, GError **error);
    void *data;
};

// What came of it.
struct traffic_choice {
    enum traffic_trust trust;
    const char *source; // of the encodings; NULL if the traffic is absent
    // A clause that says why it is absent, unproven, or less than this processor can give, and a
    // sentence that says what to do. Otherwise both are NULL.
    char *reason;
    const char *remedy;
};

// The lines that the target's threads bring from memory.
struct traffic_choice traffic_open_own(const char *sysfs, const struct traffic_opener *opener);
// The memory controllers, with a counter for each socket and direction.
struct traffic_choice traffic_open_machine(const char *sysfs, const struct traffic_opener *opener);

void traffic_choice_clear(struct traffic_choice *choice);
typedef struct traffic_choice TrafficChoice;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TrafficChoice, traffic_choice_clear)
