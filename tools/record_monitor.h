// Analyzes the latest seconds of a live recording, for --keep, --trigger and --metrics.
#pragma once

#include "profiler/profiler.h"
#include "tools/record_options.h"

struct monitor;

// NULL if the options ask for none of these. The writer's file has been published.
struct monitor *monitor_new(const struct record_options *options, struct writer *writer,
                            struct profiler *profiler);
void monitor_free(struct monitor *monitor);
typedef struct monitor Monitor;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Monitor, monitor_free)

// Call it after each commit, and with `last` after the recording has stopped. It works about once a
// second, and less often if that would take over 2% of a CPU. It may fail with STALL_ERROR_BUSY.
bool monitor_update(struct monitor *monitor, bool last, GError **error);
