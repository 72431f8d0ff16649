// A short look at who writes to one word: a hardware breakpoint on each of a few threads. The
// kernel itself switches each off after WRITE_WATCH_HITS, so the cost to the target is bounded even
// if the recorder is stopped.
#pragma once

#include "profiler/events/record.h"

#define WRITE_WATCH_HITS 6

struct write_watch;

// `tids` are pid_t. `bytes` is 1, 2, 4 or 8, and divides `word`. Fails if no thread can be watched.
struct write_watch *write_watch_open(const GArray *tids, uint64_t word, unsigned bytes,
                                     GError **error);
void write_watch_free(struct write_watch *watch);

// Passes on the writes since the last call, each with the pc just after it, or on arm64 at it.
// Returns whether more may come.
bool write_watch_read(struct write_watch *watch,
                      void (*wrote)(const struct capture *capture, void *data), void *data);

// What it has cost the target so far, estimated.
int64_t write_watch_cost_ns(const struct write_watch *watch);
