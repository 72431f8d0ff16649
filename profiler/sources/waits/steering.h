// Steers the scheduler's programs to what can be afforded, and writes the coverage that results.
#pragma once

#include "profiler/session/session.h"

#define STEERING_PERIOD_NS (50 * NS_PER_MS)
#define WAIT_COST_NS (10 * NS_PER_US) // of one report, with two walks of the kernel's stack

struct steering;

// Until steering_start, the programs report next to nothing, and a sweep only opens accounts.
struct steering *steering_new(struct session *session);
void steering_free(struct steering *steering);

// These act at once. Call steering_update for the first time as soon as the programs are heard.
void steering_start(struct steering *steering);
void steering_update(struct steering *steering, int64_t now_ns);
// Has the next sweep tell of every wait and run, however short.
void steering_finish(struct steering *steering);

// These follow the messages, in their order of time.
void steering_cover(struct steering *steering, bool on, int64_t time_ns);
void steering_advance(struct steering *steering, int64_t time_ns);
void steering_count_bucket(struct steering *steering);
void steering_note_brake(struct steering *steering, uint64_t threshold_ns, int64_t time_ns);
// Messages were lost. Sweeps will tell anew of the waits that go on.
void steering_note_loss(struct steering *steering, int64_t since_ns);
