// The feed of perf_event_open. Each hook is an event on every thread and CPU, inherited, which is
// the one layout that works without root. It speaks to the machine itself, whatever the host.
#pragma once

#include "profiler/events/feed.h"

// `sample_bytes` is the size of a record with a stack, and a CPU makes `rate_hz` of them.
struct feed *perf_feed_new(size_t sample_bytes, size_t rate_hz, GError **error);
