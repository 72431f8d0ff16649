// Events as sysfs describes them, under bus/event_source/devices. `sysfs` is always the folder that
// stands for /sys.
#pragma once

#include "schema/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct pmu_event {
    struct perf_event_attr attr; // the type and the config words, and libpfm4's exclusions
    double scale;                // what one count is, in `unit`
    char unit[32];               // "" if it has none
    int cpu;                     // where to count the whole machine; -1 to follow threads
    int socket;                  // that CPU's
    bool is_of_core;             // a core counts it
    int core_kinds; // if it counts on only one kind of core, how many kinds there are; else 0
};

// /sys, unless STALLSCOPE_SYSFS names a copy of it.
const char *pmu_sysfs(void);

// The names of the PMUs (char *), sorted.
GPtrArray *pmu_list(const char *sysfs);
// The names of one PMU's events, likewise.
GPtrArray *pmu_aliases(const char *sysfs, const char *pmu);

// How many PMUs the cores have: 0 in most virtual machines, and more than 1 on a hybrid processor.
int pmu_core_kinds(const char *sysfs);

// Encodes `terms`, an event's name or a list such as "event=0x0a,rdwrmask=1", for every PMU of
// `family`. Adds a struct pmu_event for each CPU in a PMU's cpumask, or just one if it has none.
// The family "cpu" is the cores' PMUs, whatever their names. On failure `events` is as it was.
bool pmu_encode(const char *sysfs, const char *family, const char *terms, GArray *events,
                GError **error);

// Adds an event that was encoded elsewhere, likewise: for each CPU in the cpumask of the PMU that
// has its type, or for each kind of core if it is generic, or else as it is.
void pmu_place(const char *sysfs, struct pmu_event event, GArray *events);

// The time enabled by which to scale the sum of `events`' counts, given the sums of their times.
// An event of one kind of core is enabled, and does not run, while its thread is on another kind.
// That is no time lost to multiplexing.
uint64_t pmu_enabled_ns(const GArray *events, uint64_t enabled_ns, uint64_t running_ns);
