// Which events measure memory traffic on each processor. Every count stands for one cache line.
#pragma once

#include "profiler/events/pmu.h"

struct memory_model {
    const char *name;
    // Lines that a thread fills from memory, for event_name_encode. They add up, and the first can
    // be sampled. Either may be NULL.
    const char *fills[2];
    // The terms for a memory controller whose events sysfs does not name; NULL if there are none.
    const char *imc_read, *imc_write;
    // The same for each channel's second scheduler, if it has one. Before 2026 the kernel named
    // the first's events as if they were the whole channel's.
    const char *second_read, *second_write;
    bool has_data_fabric;  // amd_df counts each channel's traffic
    bool lacks_prefetches; // `fills` leave out what some prefetcher reads
};

// The model of the processor that `sysfs` describes. Never NULL.
const struct memory_model *memory_model_find(const char *sysfs);

// The struct pmu_event of the memory controllers, each for a whole socket. Any may be empty.
struct controllers {
    GArray *reads, *writes;
    GArray *sums; // reads and writes together, where they cannot be told apart
};

struct controllers controllers_find(const char *sysfs, const struct memory_model *model);
void controllers_clear(struct controllers *controllers);
typedef struct controllers Controllers;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Controllers, controllers_clear)
