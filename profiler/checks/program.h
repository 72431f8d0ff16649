// The checks of what a process runs: its binaries' names, its runtime's pauses, and its JIT code.
#pragma once

#include "profiler/checks/checks.h"

// `tid` is a living thread of it.
void check_program(GArray *checks, pid_t pid, pid_t tid);
