// Takes a running process into the session, with the descendants that it has or makes: a family.
#pragma once

#include "profiler/session/session.h"

// Sets every hook on it, and then learns from /proc what is there. `*family` is its number, or 0 if
// the process has exited. On failure nothing of it is recorded, and the error is a bare reason.
bool adoption_begin(struct session *session, pid_t pid, uint32_t *family, GError **error);

// If none of the family lives, frees what was opened for it and returns true.
bool adoption_end(struct session *session, uint32_t family);
