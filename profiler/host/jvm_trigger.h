// Has a JVM open its attach socket, by a trigger file in its /tmp and SIGQUIT.
//
// A JVM that takes the signal and finds no file prints its stacks, and it may be stopped just as
// the signal is sent. So the file belongs to a small process of its own, which removes it once the
// socket is there or the JVM has gone, whether or not the recorder is still alive by then.
#pragma once

#include "profiler/host/proc.h"

// Returns our line to that process, or -1 if no signal was sent.
int jvm_trigger_start(pid_t pid, const struct proc_status *status);

// Has the file removed now, waits for that, and closes the line, which may be -1. Closing it
// instead leaves the file until it has served.
void jvm_trigger_withdraw(int line);
