// Analyzes the latest seconds of a live recording, for watch, --keep, --trigger and --metrics.
#pragma once

#include "profiler/profiler.h"
#include "tools/record_metrics.h"
#include "tools/record_options.h"
#include "tools/watch_log.h"

struct monitor;

// NULL if the options ask for none of these. `metrics_file` and `log` are borrowed, and may be
// NULL.
struct monitor *monitor_new(const struct record_options *options, struct writer *writer,
                            struct profiler *profiler, struct metrics_file *metrics_file,
                            struct log *log);
void monitor_free(struct monitor *monitor);

// An update has three steps around a commit. One is due about once a second, and less often if that
// would take over 2% of a CPU; and whenever the lookout wants to look for spikes.

// Just before the commit: returns whether one is due, as it is with `last`.
bool monitor_plan(struct monitor *monitor, bool last);
// Just after it, on the thread that committed. It may fail with STALL_ERROR_BUSY.
bool monitor_expire(struct monitor *monitor, GError **error);
// Then, before another commit begins. It may fail likewise.
bool monitor_update(struct monitor *monitor, GError **error);
