// Whether a JVM can be asked for its perf map with no harm, from /proc and from its memory.
#pragma once

#include "profiler/host/proc.h"
#include "profiler/runtimes/clients/client.h"

enum jvm_obstacle {
    JVM_CLEAR,
    // These may pass.
    JVM_STARTING,
    JVM_STOPPED, // by a signal, a debugger or a freezer
    JVM_IN_SAFEPOINT,
    // These are taken to last.
    JVM_TOO_OLD,
    JVM_CANNOT_WRITE,
    JVM_NO_ROOM, // for the listener's thread
    JVM_WOULD_MISREAD,
};

struct jvm_state {
    struct client_target target;
    bool has_command;
    uint64_t counter_address, counter; // of safepoints, as last read; the address may be 0
};

void jvm_state_init(struct jvm_state *state, const struct client_target *target);

// What stands in the way of a request over its attach socket. A safepoint does unless another has
// ended since the last call.
enum jvm_obstacle jvm_state_judge_request(struct jvm_state *state,
                                          const struct proc_status *status);

// What else stands in the way of SIGQUIT, to open that socket. It reads every thread's state.
enum jvm_obstacle jvm_state_judge_signal(const struct jvm_state *state,
                                         const struct proc_status *status);
