// The data behind plots and the report's pictures, of a bounded size however long the recording.
// Two of them are also the sections `timeline` and `flames`.
//
// `landmarks` are as landmarks_find gives them. A `scale` is the part of the usual limits to use.
#pragma once

#include "analyzers/pictures/flames.h"
#include "analyzers/pictures/sketch.h"
#include "tools/render/values.h"

struct timeline_limits {
    struct sketch_limits threads;
    size_t pauses;
};

// {start_ns, end_ns, kinds, thread_count, threads, unwatched, bands}: every process's threads in
// the part of the service's time that lies in `span`; null if there is none. `unwatched` is where
// the pauses of `analysis`, the leading process, would not have been seen.
json_t *pictures_threads(struct analysis *analysis, struct span span, const GArray *landmarks,
                         struct sketch_limits limits);

// The section `timeline`: that, with the leading process's `pauses` and the service's `spikes`.
json_t *pictures_timeline(struct analysis *analysis, struct span span, const GArray *landmarks,
                          struct timeline_limits limits);

// {causes, processes: [{pid, pauses}]}, for each process that has any. A pause is [offset_ns,
// length_ns, cause, count, is of one thread, sync_offset_ns, sync_ns, late_tid], and may stop after
// any from the third. Its offset counts from the one before, or from `start_ns`. `cause` is an
// index, and it is the longest of `count`.
json_t *pictures_pauses(struct analysis *subject, int64_t start_ns, const GArray *landmarks,
                        size_t limit);

// {names, parents, symbols, least_share, focus, graphs: [{name, lock, series}]}. A series is {pid,
// thread, thinned, marks}, and each mark is four numbers: its offset_ns from the one before, or
// from 0; its length_ns; its call; and how its ns less its length differs from the one before.
json_t *pictures_flame_marks(const struct recording *recording, const struct flames *flames);

// The section `flames`, which has the same marks added up by slices of `span`.
json_t *pictures_flame_slices(const struct recording *recording, const struct flames *flames,
                              struct span span, const GArray *landmarks);

// Sets these in a document:
//   latency      [[start_ns, end_ns, count, p50_ns, p99_ns, max_ns]] of the requests answered then
//   spikes       a spike_outline of each of the longest, longest first
//   spike_count  of all
void pictures_add_spikes(json_t *document, struct analysis *analysis, size_t most_points,
                         double scale);

// Adds all that the report draws to a document that has the usual sections.
void pictures_add(json_t *document, struct analysis *analysis);
