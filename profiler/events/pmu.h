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
};

// /sys, unless STALLSCOPE_SYSFS names a copy of it.
const char *pmu_sysfs(void);

// The names of the PMUs (char *), sorted.
GPtrArray *pmu_list(const char *sysfs);
// The names of one PMU's events, likewise.
GPtrArray *pmu_aliases(const char *sysfs, const char *pmu);

// Whether `pmu` is `family` itself or one of its numbered boxes, as uncore_imc_3 is of uncore_imc.
bool pmu_is_of(const char *pmu, const char *family);

// Encodes `terms`, an event's name or a list such as "event=0x0a,rdwrmask=1", for every PMU of
// `family`. Adds a struct pmu_event for each CPU in a PMU's cpumask, or just one if it has none.
// On failure `events` is as it was.
bool pmu_encode(const char *sysfs, const char *family, const char *terms, GArray *events,
                GError **error);

// Adds an event that was encoded elsewhere, likewise: for each CPU in the cpumask of the PMU that
// has its type, or else as it is.
void pmu_place(const char *sysfs, struct pmu_event event, GArray *events);
