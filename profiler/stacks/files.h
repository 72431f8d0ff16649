// Opens the very file that a process mapped, and shares it among all who map it.
#pragma once

#include "profiler/stacks/code.h"
#include "profiler/stacks/stacks.h"

struct files;

struct files *files_new(void);
void files_free(struct files *files);

// The code of `mapping`, with a new reference; NULL if its file is not ELF at all. A file that
// cannot be read, or is no longer the one that was mapped, gives CODE_UNREADABLE. `task` is a
// thread of the process, and `others` are some of other processes, whose roots are tried if it is
// gone.
struct code *files_open(struct files *files, const struct mapping *mapping, pid_t task,
                        const pid_t *others, size_t other_count);

// Closes the files that nothing has mapped for some seconds, or with `now` all that nothing maps.
void files_sweep(struct files *files, bool now);
// Calls code_forget on each.
void files_forget(struct files *files);
