// Writes the lengths of all waits for kernel locks, from the kernel's running totals.
#pragma once

#include "profiler/bpf/waits/messages.h"
#include "profiler/session/waits.h"

struct lock_histogram {
    struct lock_tally written;
    int64_t written_ns;
};

// Writes what has been added since `written_ns`.
void lock_histogram_flush(struct lock_histogram *histogram, struct session *session,
                          const struct lock_tally *tally, int64_t now_ns);
