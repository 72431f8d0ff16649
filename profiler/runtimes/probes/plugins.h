// The libraries that a process may load later, as far as their names can be seen beforehand.
#pragma once

#include "profiler/stacks/elf/binary.h"

// The words (char *) among a binary's string constants that may name a library. None if it cannot
// load one.
GPtrArray *plugins_named_in(struct binary *binary);

// Opens the libraries (struct binary) that `names` and the command line `line`, which may be NULL,
// stand for in the process `pid`. A name with no folder is sought beside `loader`, and in the
// working directory.
GPtrArray *plugins_open(pid_t pid, const struct binary *loader, const GPtrArray *names,
                        const char *line);
