// Opens on ourselves the counters of memory traffic that the recorder would use, and reads them
// around a stream of known size.
#pragma once

#include "profiler/checks/agreement.h"
#include "profiler/checks/memory_stream.h"
#include "profiler/events/memory_events.h"

// One counter that was tried.
struct trial_part {
    const char *series;
    char *detail;
    int bytes;      // for each count
    GArray *events; // struct pmu_event; NULL for a group of resctrl
    char *error;    // why it was not opened; else NULL
    struct counts *counts;
    const struct resctrl_group *group;
    struct trial_reading readings[PHASE_COUNT + 1];
};

// The sum of the open parts of one series.
struct trial_figure {
    const char *series;
    enum trial_phase phase; // by which it is judged
    enum agreement agreement;
    double expected_bytes, tolerance;
    struct trial_count count;
};

struct traffic_trial {
    const char *sysfs;
    struct traffic_choice own, machine;
    GArray *groups;                 // struct resctrl_group
    GArray *parts;                  // struct trial_part
    GArray *figures;                // struct trial_figure; empty until it has run
    struct memory_stream_size size; // zeros until then
};

struct traffic_trial *traffic_trial_open(const char *sysfs);
// Takes a second or two. If no counter is open it does nothing, and succeeds.
bool traffic_trial_run(struct traffic_trial *trial, GError **error);

void traffic_trial_free(struct traffic_trial *trial);
typedef struct traffic_trial TrafficTrial;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrafficTrial, traffic_trial_free)
