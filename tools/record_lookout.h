// Finds the spikes of a live recording as they happen, for watch, --keep, --trigger and --metrics.
//
// A spike is judged by the service's habits, so each analysis takes in a history, which is dear. It
// is bounded in rows, and is analysed only when a row is suspect: at once if the time for that has
// been saved up, and else later, with all that has come since.
#pragma once

#include "analyzers/service.h"
#include "schema/writer.h"
#include "tools/record_sightings.h"

struct lookout;

// It looks at the writer's rows from now on. Where it can, it lets no row wait for `patience_ns`.
struct lookout *lookout_new(struct writer *writer, int64_t patience_ns);
void lookout_free(struct lookout *lookout);

// Just before a commit: returns whether to look after it, as with `is_last`.
bool lookout_plan(struct lookout *lookout, bool is_last);

// Every spike that began before this has been told to its end, or is too long to be held whole.
int64_t lookout_judged_ns(const struct lookout *lookout);
// Where the history for the next look begins.
int64_t lookout_history_ns(const struct lookout *lookout);

// Whether a look has found that spikes could be seen.
bool lookout_can_see(const struct lookout *lookout);
// How long the oldest spike that has not ended had lasted at the last plan; 0 if there is none.
int64_t lookout_hang_ns(const struct lookout *lookout);

// Makes the look that was planned, if any, and calls `tell` with each piece of news. The writer is
// not saving. It may fail with STALL_ERROR_BUSY, and is then due again.
bool lookout_look(struct lookout *lookout,
                  void (*tell)(void *data, struct analysis *subject, const struct sighting *),
                  void *data, GError **error);
