// Carries out one binary's plan in the processes that map it, and says when each is covered.
//
// It uses uprobes, which belong to the file, unless the code may be copied or they are found not to
// fire. Then it uses the processor's breakpoints, for the pauses alone.
#pragma once

#include "profiler/runtimes/probes/probes.h"

struct arming;

struct arming_options {
    struct session *session;
    struct uprobe_means means;
    const struct probe_plan *plan;
    uint32_t stack_bytes, pause_stack_bytes; // to copy where a stall begins, and a pause
    void (*fired)(void *data, const struct firing *firing);
    // The time at which probes went off may be a second or so past.
    void (*toggled)(void *data, struct live_process *process, enum tier tier, bool on,
                    int64_t time_ns);
    bool (*may_alter)(void *data, struct binary *caller); // whether that may take a uprobe
    void *data;
};

struct arming *arming_new(const struct arming_options *options);
// Its listeners must be closed, by arming_stop or by the session's end.
void arming_free(struct arming *arming);

// Fails if the plan has pauses, and they cannot be probed.
bool arming_start(struct arming *arming, GError **error);
// Takes all probes out while the session goes on. It may block for 100 ms.
void arming_stop(struct arming *arming);
// Probes the calls that `caller` makes of functions that end where they land.
void arming_foresee(struct arming *arming, struct binary *caller);

// From now on, the binary's code is not to be altered. It may be called before the start.
void arming_spare_code(struct arming *arming);
// The same, before the start, for code that is moved only before its process has threads. Its
// stalls then get uprobes in each process that has left the code in place, and with
// anchors so do the pauses of those that have done so by the start.
void arming_spare_start(struct arming *arming);
// After the start: the command that is being launched will leave it in place, and need not wait.
void arming_trust_command(struct arming *arming);

// The process has mapped a part of the binary. Returns whether that is the first.
bool arming_map(struct arming *arming, struct live_process *process, const struct mapping *mapping);
// The process has mapped other code, which may be a copy of the binary's.
void arming_suspect(struct arming *arming, const struct live_process *process);
// The process has what its origin has.
void arming_fork(struct arming *arming, struct live_process *process);
void arming_drop(struct arming *arming, const struct live_process *process);
bool arming_has(const struct arming *arming, const struct live_process *process);

// Checks that the uprobes are still in the code that the processes run.
void arming_tick(struct arming *arming, int64_t now_ns);

// When the probes of that tier that all processes share came on in this one, or NONE.
int64_t arming_since_ns(const struct arming *arming, const struct live_process *process,
                        enum tier tier);
