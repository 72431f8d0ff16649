// Which binaries a command is going to run, so that they can be probed before it starts. This is
// only a forecast: what it misses is probed as soon as it is mapped.
#pragma once

#include "profiler/stacks/elf/binary.h"

struct forecast {
    GPtrArray *binaries; // struct binary; the command's own comes first
    bool runs_script;    // so that it may well run others
};

// Looks at the file `path` that runs for `command`, at the interpreter if that is a script, at the
// programs that a shell or a wrapper such as `env` is given, at what the launchers of `runtimes`
// (struct runtime) load, and at the libraries that all these link with or preload.
void forecast_init(struct forecast *forecast, const char *path, char **command,
                   const GPtrArray *runtimes);
void forecast_clear(struct forecast *forecast);
typedef struct forecast Forecast;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forecast, forecast_clear)
