// The counting events that make up one total: on CPUs, or inherited on the threads of processes.
// It asks the machine itself.
#pragma once

#include "profiler/events/feed.h"

#include <linux/perf_event.h>

struct counts;

struct counts *counts_new(void);
void counts_free(struct counts *counts);

// `attr` reads as a struct tally.
bool counts_add_cpu(struct counts *counts, const struct perf_event_attr *attr, int cpu,
                    GError **error);
// On `pids` (pid_t), to which their descendants are added.
bool counts_add_threads(struct counts *counts, const struct perf_event_attr *attr, GArray *pids,
                        GError **error);

// Opens what was added on threads on a further process and its descendants, known as `family`.
bool counts_extend(struct counts *counts, pid_t pid, uint32_t family, GError **error);
// Closes that, and keeps what it has counted.
void counts_release(struct counts *counts, uint32_t family);

// False if an event cannot be read.
bool counts_read(const struct counts *counts, struct tally *sum);
