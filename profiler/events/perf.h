// perf_event_open, with errors that say what to do.
#pragma once

#include "schema/error.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

// Opens an event, close-on-exec and on CLOCK_MONOTONIC (rings refuse to mix clocks). On failure it
// returns -1 and leaves errno set.
int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu);

// Sets `error` for an errno from perf_open, with its remedy, and returns false.
bool perf_fail(int cause, GError **error);

// The value of kernel.perf_event_paranoid if it forbids us every event, or else 0. Debian and
// Ubuntu add such levels above 2, and CAP_SYS_ADMIN is what gets past them on all of their kernels.
int perf_forbidding_paranoia(void);

// Each event takes a descriptor for every thread and CPU, so this raises our limit as far as we
// may. Returns how many descriptors events can have.
uint64_t perf_make_descriptor_room(void);

// False if `count` more events are sure not to fit.
bool perf_may_have_room(uint64_t count);

// The CPUs that are online (int).
GArray *perf_online_cpus(void);

// An array of descriptors (int) that closes them.
GArray *perf_descriptors_new(void);
