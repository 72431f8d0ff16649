// Rebuilds an ELF file from a process's memory, for an ordinary user who cannot open a library that
// has been deleted. Only what the loader maps is there: call frame information, exported symbols
// and the build id.
#pragma once

#include "profiler/stacks/stacks.h"

// NULL if the process of `task` no longer has `mapping`, or may not be read, or the file is large.
GByteArray *image_read(pid_t task, const struct mapping *mapping);
