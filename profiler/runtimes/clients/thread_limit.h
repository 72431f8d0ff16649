// Whether a process may start more threads.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Whether `count` more would pass the pids.max of a cgroup that we can see, or its RLIMIT_NPROC.
bool thread_limit_is_within(pid_t pid, int count);
