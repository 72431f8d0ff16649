// Learns which code of one process holds the locks that its threads wait for, from a few writes to
// each lock's word, and then tells from a stack alone whether its thread holds one.
#pragma once

#include "profiler/session/session.h"
#include "profiler/stacks/spin/spin.h"

struct holders;

// What some watches may still cost. It starts as {0}.
struct watch_allowance {
    unsigned watches;      // that are on
    int64_t affordable_ns; // none begins before this
};

// Borrows everything. `release` is the event of the samples that it writes. Watches on locks in
// shared memory draw on `shared`, so that many processes cost no more than as many threads.
struct holders *holders_new(struct session *session, struct live_process *process,
                            struct disassembly *disassembly, struct event *release,
                            struct watch_allowance *shared);
void holders_free(struct holders *holders);

// Sees each sample. `is_shared` tells of the word that it waits on. Returns the lock that a thread
// which does not wait holds, or 0.
uint64_t holders_inspect(struct holders *holders, const struct live_thread *thread,
                         const struct spin *spin, bool is_shared, const struct trace *trace,
                         int64_t time_ns);

// Another process waits for a lock, which this one maps as `spin` says, and may hold without ever
// waiting.
void holders_suspect(struct holders *holders, const struct spin *spin, int64_t time_ns);

void holders_thread_ended(struct holders *holders, const struct live_thread *thread);

// Starts, reads and ends the breakpoints, which together cost the target about 0.5% of a CPU at
// most.
void holders_tick(struct holders *holders, int64_t now_ns);
