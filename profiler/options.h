// What the user asked of a recording. Everything is borrowed for the profiler's life.
#pragma once

#include "profiler/selector.h"
#include "profiler/stacks/stacks.h"

enum engine { ENGINE_AUTO, ENGINE_BPF, ENGINE_PERF };

#define STACK_COPY_BYTES_LIMIT 65528 // the kernel's

struct profiler_options {
    struct selector target; // the processes to attach to
    char **command;         // else the command to launch; NULL for an attach

    enum engine engine;
    int rate_hz;
    bool rate_is_fixed; // the user gave it, so the budget leaves it alone
    enum call_graph call_graph;
    uint32_t stack_bytes;
    bool stack_may_grow; // the user gave neither that nor a rate

    const char *runtime; // "auto", "none", a runtime's name or a runtime file's path
    const char *pause;   // [LIBRARY:]SYMBOL, or NULL
    const char *sync;    // likewise
    char **events;       // further events to count; NULL-terminated, or NULL
    bool canary;
    bool ask; // a runtime's diagnostics interface may be used

    double budget; // the share of the target's processors that we may cost it; 0 for no limit
};
