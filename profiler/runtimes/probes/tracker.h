// Turns one process's probe hits into rows: pauses, stalls, stop marks, processors, and the
// coverage that says when they can be trusted.
#pragma once

#include "profiler/runtimes/fallback.h"
#include "profiler/runtimes/probes/probes.h"

// A pause of which less is seen, at either end of the recording, is simply left out.
#define LONG_PAUSE_NS (10 * NS_PER_MS)

struct tracker;

struct tracker *tracker_new(struct session *session, struct live_process *process,
                            uint32_t stop_event_id);
// Writes what is left, and notes the hits that could not be paired.
void tracker_finish(struct tracker *tracker, int64_t end_ns);
void tracker_free(struct tracker *tracker);

// `binary` is the one that was probed, and `bias` its load bias in this process.
void tracker_fire(struct tracker *tracker, const struct firing *firing, struct binary *binary,
                  uint64_t bias);
// The plan's probes of one tier came on or went off. Times before the process began are its start.
void tracker_toggle(struct tracker *tracker, const struct probe_plan *plan, enum tier tier, bool on,
                    int64_t time_ns);
// Samples stand for `source` throughout the process's life.
void tracker_cover_sampled(struct tracker *tracker, enum source source);

// A pause that outlasts the recording fires no probe, so only stacks can rule one out. The first
// says what that takes for one of the process's binaries, and the second is told of each stack.
void tracker_expect_sight(struct tracker *tracker, enum pause_sight sight);
void tracker_see(struct tracker *tracker, const struct live_thread *thread, bool is_whole);

// Follows the number of processors in the 32-bit variable at `address` in the process.
void tracker_watch_processors(struct tracker *tracker, uint64_t address);
// Takes a number of processors, unless it is absurd. The first holds from the process's start.
void tracker_set_processors(struct tracker *tracker, int64_t count, int64_t time_ns);

void tracker_tick(struct tracker *tracker, int64_t now_ns);
void tracker_lose(struct tracker *tracker, struct span gap);
void tracker_forget(struct tracker *tracker);
