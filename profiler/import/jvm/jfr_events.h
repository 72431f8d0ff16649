// The pauses in what `jfr print --xml` prints. Events come in no order, so they are kept until the
// run ends, at about 100 bytes each.
#pragma once

#include "profiler/import/runs.h"

// For `jfr print --events`.
#define JFR_EVENT_TYPES                                                                            \
    "jdk.GCPhasePause,jdk.GarbageCollection,jdk.SafepointBegin,jdk.ExecuteVMOperation,jdk."        \
    "ZAllocationStall,jdk.JVMInformation,jdk.CPUInformation,jdk.ContainerConfiguration"

struct jfr_events;

// It widens the run to the events that it reads.
struct jfr_events *jfr_events_new(struct run *run);
void jfr_events_read(struct jfr_events *events, const struct line *line);
// Writes them, and frees it.
void jfr_events_end(struct jfr_events *events);
