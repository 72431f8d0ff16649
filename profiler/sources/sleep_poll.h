// Reads the stacks of sleeping threads from outside, and writes them as `asleep` samples. It stands
// in for the stack at switch-out, which needs privileges, may be shed or lost, and does not exist
// for a thread that was asleep at attach.
//
// A sample's weight is the time since its thread was last looked at, so the weights estimate time
// asleep even where sleeps are shorter than the period. A sleep gets one sample if switch records
// say when it ends, and otherwise one at each look.
#pragma once

#include "profiler/session/session.h"

#define SLEEP_POLL_PERIOD_NS (10 * NS_PER_MS)

struct sleep_poll;

struct sleep_poll *sleep_poll_new(struct session *session);
void sleep_poll_free(struct sleep_poll *poll);

// Says whether stacks at switch-out are being taken. While they are, only sleeps that lack one are
// read, and the poll claims no coverage.
void sleep_poll_stand_by(struct sleep_poll *poll, bool stand_by, int64_t time_ns);

// The source's callbacks of the same names.
void sleep_poll_thread_began(struct sleep_poll *poll, struct live_thread *thread);
void sleep_poll_thread_ended(struct sleep_poll *poll, struct live_thread *thread);
void sleep_poll_switched(struct sleep_poll *poll, struct live_thread *thread);
void sleep_poll_inspect(struct sleep_poll *poll, struct live_thread *thread, enum event_kind kind,
                        const struct sample *row);
void sleep_poll_forget(struct sleep_poll *poll);
void sleep_poll_stop(struct sleep_poll *poll, int64_t end_ns);
// Takes 8 ms at the most, and 5% of the time in the long run, however many threads there are.
void sleep_poll_tick(struct sleep_poll *poll, int64_t now_ns);
