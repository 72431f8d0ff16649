// Watches for what ends a recording: a launched command's exit, and signals to us.
#pragma once

#include "profiler/host/launch.h"
#include "tools/background.h"

struct target {
    struct inheritance inheritance; // as it was before we changed anything
    int signal_fd;
    pid_t pid; // of a launched command; else 0
    bool exited;
    int64_t signalled_ns; // when we were first told to stop; 0 if never
    GThread *guard;       // until target_follow
    int guard_fd;
};

// Takes over the signals. Call it before any thread starts. Until target_follow, nobody handles
// them, so one that has waited for two seconds ends the process.
void target_init(struct target *target);
void target_clear(struct target *target);
typedef struct target Target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

void target_follow(struct target *target, pid_t pid);

// Handles what made `signal_fd` readable. A launched command is sent the signals that did not reach
// it already. Returns whether to stop recording.
bool target_handle_signals(struct target *target);

// Whether there is a launched command, and it has exited.
bool target_has_exited(struct target *target);

// Waits until `background` has done its jobs, passing signals on. Returns false if it is still busy
// after `patience_ns`, or after `grace_ns` once we have been told to stop. Either may be INT64_MAX.
bool target_await(struct target *target, struct background *background, int64_t patience_ns,
                  int64_t grace_ns);

// Whether the time since `start_ns` is over `patience_ns`, or that since a signal over `grace_ns`.
bool target_is_out_of_time(const struct target *target, int64_t start_ns, int64_t patience_ns,
                           int64_t grace_ns);

// Waits for a launched command, passing signals on, and returns its status as a shell gives it.
int target_wait(struct target *target);
