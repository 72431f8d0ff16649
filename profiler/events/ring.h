// One CPU's ring buffer, which any number of events may write to.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct ring;

// `bytes` is a power of two, at least a page. Its descriptor polls readable each time `wake_bytes`
// more have been written. Past the limit on locked memory it fails with STALL_ERROR_NO_MEMORY.
struct ring *ring_open(int cpu, size_t bytes, size_t wake_bytes, GError **error);
// A ring for the one event `fd`, which it takes over even on failure.
struct ring *ring_adopt(int fd, size_t bytes, GError **error);
void ring_free(struct ring *ring);

// For poll and for PERF_EVENT_IOC_SET_OUTPUT.
int ring_fd(const struct ring *ring);

// Passes each waiting record to `take`, whole and aligned, and gives the room back. Returns whether
// the ring had filled, so that the kernel may have dropped the records after the last.
bool ring_drain(struct ring *ring, void (*take)(const void *record, size_t size, void *data),
                void *data);

// How many records the kernel has dropped and not yet reported, or 0 if it cannot be asked. `cpu`
// is the ring's. Whatever else is in the ring is discarded, so this is for the end.
uint64_t ring_claim_lost(struct ring *ring, int cpu);
