// Watches for what ends a recording: the target's exit, and signals to us.
#pragma once

#include "profiler/launch.h"

struct target {
    struct inheritance inheritance; // as it was before we changed anything
    int signal_fd;
    pid_t pid;
    int64_t start_ticks; // tells an attached process from a later one with its pid
    bool launched, exited;
};

// Takes over the signals. Call it before any thread starts.
void target_init(struct target *target);
void target_clear(struct target *target);
typedef struct target Target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

void target_follow(struct target *target, pid_t pid, bool launched);

// Handles what made `signal_fd` readable. A launched command is sent the signals that did not reach
// it already. Returns whether to stop recording.
bool target_handle_signals(struct target *target);

// Whether it has exited. For an attached process this reads /proc.
bool target_has_exited(struct target *target);

// Waits for a launched command, passing signals on, and returns its status as a shell gives it.
int target_wait(struct target *target);
