// Reads /proc/PID/maps.
#pragma once

#include "profiler/stacks/stacks.h"

// Calls `visit` with each mapping of the process, or each executable one, in order of address.
// Returns the thread through which they were read, since a main thread that has exited shows none;
// or 0 if the process is gone or may not be read.
pid_t proc_maps_read(pid_t pid, bool only_executable, void (*visit)(const struct mapping *, void *),
                     void *data);

struct listed_mapping {
    struct mapping mapping;
    bool is_executable;
    bool is_shared; // writes to it reach other processes
};

// Those mappings (struct listed_mapping), or none. `task` is the process, and becomes that thread.
GArray *proc_maps_list(pid_t *task);
