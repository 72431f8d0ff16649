// The feed of BPF programs and per-CPU perf events. The kernel keeps the set of the target's
// processes and tests each event against it, so nothing grows with the number of threads. It needs
// root, or CAP_BPF and CAP_PERFMON. It speaks to the machine itself, whatever the host.
#pragma once

#include "profiler/events/feed.h"

// As perf_feed_new. Fails with STALL_ERROR_PERMISSION or _UNSUPPORTED where that is the cause.
struct feed *bpf_feed_new(size_t sample_bytes, size_t rate_hz, GError **error);
