// Chooses between the BPF feed and the perf feed.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/options.h"

// Opens the feed of `options->engine`. If perf has to stand in for bpf, a note says why, except to
// an ordinary user. A feed that is `given` is returned instead; otherwise the result is NULL, with
// no error, where a host stands in. The host is asked the same in every case, so that all replay.
struct feed *engine_open(const struct profiler_options *options, struct feed *given,
                         struct writer *writer, GError **error);

// The BPF feed or nothing, whatever `options->engine` and the host are.
struct feed *engine_open_bpf(const struct profiler_options *options, GError **error);
