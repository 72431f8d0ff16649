// --keep and --trigger: which detail a live recording holds on to.
#pragma once

#include "analyzers/service.h"
#include "profiler/profiler.h"
#include "schema/recording.h"
#include "tools/record_options.h"
#include "tools/record_sightings.h"

struct retention;

struct retention *retention_new(const struct record_options *options, struct writer *writer,
                                struct profiler *profiler);
void retention_free(struct retention *retention);

// Decides the triggers on the latest seconds, and pins the detail around each hit.
void retention_watch(struct retention *retention, struct service *service);
// Decides them on a spike that has ended, and holds its detail while it is among the worst.
void retention_keep_spike(struct retention *retention, struct analysis *subject,
                          const struct sighting *sighting);
int64_t retention_hit_count(const struct retention *retention);

// Before a commit, settles what is to expire after it: with --keep, the detail before `cut_ns`.
// The triggers have looked up to `watched_ns`.
void retention_plan(struct retention *retention, int64_t watched_ns, int64_t cut_ns);
// Expires that, on the thread that has just committed. It may fail with STALL_ERROR_BUSY.
bool retention_expire(struct retention *retention, GError **error);
