// The pauses in what `jfr print --xml` prints. Events come in no order, so they are kept until the
// run ends, at about 100 bytes each.
#pragma once

#include "profiler/import/runs.h"

// Those that are read, and then NULL.
extern const char *const jfr_event_types[];

struct jfr_events;

// It widens the run to the events that it reads.
struct jfr_events *jfr_events_new(struct run *run);
void jfr_events_read(struct jfr_events *events, const struct line *line);
// Writes them, and frees it.
void jfr_events_end(struct jfr_events *events);
