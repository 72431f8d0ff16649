// The recorder's side of profiler/bpf/tallies.bpf.c: counts the target with one event on each CPU,
// however many threads it has.
#pragma once

#include "profiler/bpf/tallies.h"
#include "profiler/events/bpf_objects.h"

#include <linux/perf_event.h>

struct bpf_tallies;

// `cpus` (int) is borrowed. Nothing is loaded until a counter has opened.
struct bpf_tallies *bpf_tallies_new(struct bpf_objects *objects, const GArray *cpus);
void bpf_tallies_free(struct bpf_tallies *tallies);

// Counts from now on. Returns the counter's index, or -1.
int bpf_tallies_add(struct bpf_tallies *tallies, const struct perf_event_attr *attr,
                    GError **error);
// The target has gained processes, which may be running.
void bpf_tallies_review(struct bpf_tallies *tallies);
// Gives the sums up to now, by index. It interrupts only the CPUs on which the target runs.
bool bpf_tallies_read(struct bpf_tallies *tallies, struct tally sums[TALLY_LIMIT]);
