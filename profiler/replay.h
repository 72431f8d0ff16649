// Runs the recorder again on what it was told in an earlier run. That needs neither the target nor
// privileges, and touches no process. Programs and libraries are read where they were.
#pragma once

#include "profiler/host/capture_file.h"
#include "profiler/options.h"

// Begins a capture of a run with `options`. Start the profiler with its host.
struct capture_writer *replay_capture(const char *path, const struct profiler_options *options,
                                      struct host *source, GError **error);

// Writes the rows of the captured run, and finishes the recording. One that was cut short gives an
// incomplete recording. If this build asks what the capture does not hold, a warning says so.
bool replay_run(const char *path, struct writer *writer, GError **error);
