// Chooses between the BPF feed and the perf feed.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/options.h"

// Opens the feed of `options->engine`. NULL, with no error, where a host stands in.
struct feed *engine_open(const struct profiler_options *options, struct writer *writer,
                         GError **error);
