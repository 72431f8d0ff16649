// Names the other party to a wait: the waker, the rival for a CPU, or the holder of a lock.
#pragma once

#include "profiler/bpf/waits/messages.h"
#include "profiler/session/waits.h"

struct parties;

struct parties *parties_new(struct session *session);
void parties_free(struct parties *parties);

// Its thread.id, or 0 unless it is the target's. It may have ended a moment ago, as one that wakes
// another by its exit has.
uint32_t parties_thread(const struct parties *parties, const struct other_task *task);
// Its outsider.id, or 0 unless it is a process outside the target.
uint32_t parties_outsider(struct parties *parties, const struct other_task *task);

// The source's callbacks of the same names.
void parties_thread_ended(struct parties *parties, const struct live_thread *thread);
void parties_forget(struct parties *parties);
