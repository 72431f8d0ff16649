// The loop around the profiler, for `record` and `watch`.
#pragma once

#include "tools/record_options.h"

// Records until something ends it, and waits for a launched command. Returns the exit status.
int record_run(const struct record_options *options, GError **error);
