// Starts a command in two steps, so that events can be opened on it before its first instruction.
#pragma once

#include "schema/error.h"

#include <signal.h>
#include <sys/resource.h>

// What the recorder changes for itself, and a command must find as it was.
struct inheritance {
    sigset_t blocked, ignored;
    struct rlimit descriptors;
};

// Notes these as they are now.
void inheritance_save(struct inheritance *inheritance);

struct launch;

// The file that a shell would run for `name`. Fails with STALL_ERROR_NO_COMMAND or _BAD_COMMAND.
char *launch_find(const char *name, GError **error);

// A copy of our own environment.
char **launch_environment(void);

// Forks a child that waits. It exits without running anything if we die or free it first.
struct launch *launch_fork(const char *path, char **argv, char **environment,
                           const struct inheritance *inheritance, GError **error);
pid_t launch_pid(const struct launch *launch);

// Lets it exec, and waits to know that it did; errors as for launch_find. From then on the child is
// the caller's to wait for.
bool launch_release(struct launch *launch, GError **error);

void launch_free(struct launch *launch);
